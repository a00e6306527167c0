"""Times PSDS1 and PSDS2 on DESED's dev-test set against sed_scores_eval."""

import argparse
from pathlib import Path

import numpy as np
from measure import median_seconds
from sed_scores_eval.base_modules.scores import create_score_dataframe
from sed_scores_eval.intersection_based import psds

from cmt_plugin.data.dcase_tables import read_events
from cmt_plugin.evaluation.metrics import evaluate
from cmt_plugin.events import clip_id, merge_overlaps
from cmt_plugin.scores import Scores
from cmt_plugin.text import format_table

SCENARIOS = (
    {"dtc_threshold": 0.7, "gtc_threshold": 0.7},
    {
        "dtc_threshold": 0.1,
        "gtc_threshold": 0.1,
        "cttc_threshold": 0.3,
        "alpha_ct": 0.5,
    },
)


def compare(scores: dict, classes: list[str], reference: dict) -> list[list]:
    """Each side's seconds and figures, given its input ready in memory."""
    narrow = dict.fromkeys(classes, "float32")
    tables = {
        clip: create_score_dataframe(values, times, classes).astype(narrow)
        for clip, (times, values) in scores.items()
    }
    truth = {clip: [e[:3] for e in reference[clip]] for clip in scores}
    durations = dict.fromkeys(scores, 10.0)
    figures = {}

    def ours() -> None:
        """Our counting."""
        seconds, wanted = sum(durations.values()), ["psds1", "psds2"]
        result = evaluate(scores, classes, reference, seconds, wanted)
        figures[ours] = [metric.overall for metric in result.metrics.values()]

    def library() -> None:
        """The library's."""
        figures[library] = [
            psds(tables, truth, durations, alpha_st=1, **scenario)[0]
            for scenario in SCENARIOS
        ]

    return [
        [side.__name__, median_seconds(side, 0, 1), *figures[side]]
        for side in (ours, library)
    ]


def main() -> None:
    """Prints both sides, for stored scores and for ones without ties."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="validation.tsv")
    parser.add_argument(
        "scores", type=Path, help=".npz: scores, clip_ids, classes, timestamps"
    )
    options = parser.parse_args()
    labels = read_events(options.reference)
    reference = {clip_id(name): merge_overlaps(e) for name, e in labels.items()}
    stored = dict(np.load(options.scores))
    # Rounded scores have few thresholds; a network's are all different.
    noise = np.random.default_rng(0).random(stored["scores"].shape, np.float32)
    for title, jitter in ("as stored", 0), ("without ties", 0.01):
        scores = {
            clip_id(str(clip)): Scores(stored["timestamps"], values)
            for clip, values in zip(
                stored["clip_ids"], stored["scores"] + jitter * noise
            )
        }
        rows = compare(scores, stored["classes"].tolist(), reference)
        print(format_table([[title, "seconds", "PSDS1", "PSDS2"], *rows]))


if __name__ == "__main__":
    main()
