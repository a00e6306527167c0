"""The first release's path to ``cmt_plugin.evaluation.saved_output``."""

from cmt_plugin.evaluation.saved_output import (
    evaluate_event_list,
    evaluate_score_folder,
)

__all__ = ["evaluate_event_list", "evaluate_score_folder"]
