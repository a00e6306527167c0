"""The parts of sed_scores_eval that turn counts into figures."""

import warnings

with warnings.catch_warnings():
    # A dependency of the library's warns of this, and users can do nothing.
    warnings.filterwarnings("ignore", "pkg_resources is deprecated")
    from sed_scores_eval import collar_based, intersection_based, segment_based
    from sed_scores_eval.base_modules.precision_recall import (
        average_precision_from_precision_recall_curve as average_precision,
    )

__all__ = [
    "average_precision",
    "collar_based",
    "intersection_based",
    "segment_based",
]
