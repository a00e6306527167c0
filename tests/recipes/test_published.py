"""The files of the published systems, and what DCASE asks of an entry."""

import numpy as np
import pytest
from scipy.ndimage import median_filter

from cmt_plugin.data.desed_layout import DESED_LAYOUT
from cmt_plugin.data.score_tables import read_score_table
from cmt_plugin.files import write_tsv
from cmt_plugin.model.size import model_size
from tests import runs
from tests.corpora import STRONG_HEADER, write_audio

CLASSES = [f"class{n}" for n in range(10)]
# All else, the features and the network too, is as the file has it.
FEW_STEPS = (
    dict.fromkeys(runs.TINY)
    | runs.BRIEF
    | {
        "window_seconds": 1.0,
        "batch_sizes": [2, 2, 2],
        "optimizer_step_limit": 2,
        "num_workers": 0,
        "keep_freed_memory": False,
        "device": "cpu",
    }
)


@pytest.fixture(scope="module")
def desed(tmp_path_factory):
    root = tmp_path_factory.mktemp("desed")
    for split in "strong", "weak", "unlabeled", "valid", "test":
        audio, table, _ = DESED_LAYOUT[split]
        rows = [(f"{split}{c}.wav", 0.2, 0.7, c) for c in CLASSES]
        for name, *_ in rows:
            write_audio(root / audio / name, rate=16000)
        rows = [STRONG_HEADER, *rows]
        if split == "weak":
            tags = ((name, label) for name, _, _, label in rows[1:])
            rows = [("filename", "event_labels"), *tags]
        if split != "unlabeled":
            (root / table).parent.mkdir(parents=True, exist_ok=True)
            write_tsv(root / table, rows)
    return root


def published(name):
    return runs.settings(f"hparams/{name}.yaml", data_folder="D")


@pytest.mark.parametrize(
    "name, method",
    [
        ("baseline", "mean_teacher"),
        ("fdy", "mean_teacher"),
        ("mfd_cmt", "cmt"),
        ("beats", "mean_teacher"),
    ],
)
def test_each_file_trains(name, method, desed, sources, tmp_path):
    assert published(name).warnings + published(name).idle_warnings() == []
    results = runs.run_recipe(
        tmp_path,
        hparams=f"hparams/{name}.yaml",
        data_folder=desed,
        encoder_source=sources / "beats" if name == "beats" else None,
        **FEW_STEPS,
    )
    assert (results["preset"], results["method"]) == ("full", method)
    assert results["student"]["psds1"] is not None
    is_frozen = results["parameters"] > results["trained_parameters"]
    assert is_frozen == (name == "beats")


# The counts of the authors' own networks.
@pytest.mark.parametrize(
    "name, count", [("baseline", 1_112_420), ("fdy", 11_061_468)]
)
def test_a_network_has_its_published_size(name, count):
    network = published(name)["build_network"](n_classes=10)
    assert sum(weight.numel() for weight in network.parameters()) == count


def test_the_baselines_cost_is_near_the_published_one():
    size = model_size(
        published("baseline")["build_model"](classes=CLASSES).eval()
    )
    assert size["parameters"] == size["trained_parameters"] == 1_112_420
    # Its README counts with THOP, which adds the normalisation and pooling.
    assert size["macs"] == pytest.approx(930.902e6, rel=0.02)


def test_an_lstm_and_dynamic_kernels_are_counted_in_full():
    def macs(**flags):
        model = runs.settings(**flags)["build_model"](classes=CLASSES)
        return model_size(model.eval())["macs"]

    # In 157 frames and two directions, four gates see 128 inputs and 64 states.
    assert macs(rnn_layers=2) - macs() == 157 * 2 * 4 * 64 * (128 + 64)
    fdy = {"network": "fdy", "channels": [16, 32], "time_pooling": [1, 1]}
    fdy["frequency_pooling"] = [4, 4]
    kernels = 157 * 16 * 9 * 16 * 32
    crnn = fdy | {"network": "crnn"}
    assert macs(**fdy) - macs(**crnn) == pytest.approx(3 * kernels, rel=0.01)


def test_an_encoders_attention_is_counted(sources):
    def macs(n_layers):
        flags = {"encoder_source": sources / "whisper"}
        chosen = runs.settings(
            encoder="whisper", encoder_layers=n_layers, **flags
        )
        return model_size(chosen["build_model"](classes=CLASSES).eval())["macs"]

    # In 500 steps: four projections, a hidden layer of 32, and attention.
    layer = 500 * (4 * 16 * 16 + 2 * 16 * 32 + 2 * 500 * 16)
    assert macs(3) - macs(2) == pytest.approx(layer, rel=0.02)


def test_the_papers_pseudo_labels_have_a_filter_for_each_class():
    reach = published("mfd_cmt")["labeler"].median_filter.reach
    assert (2 * reach + 1).tolist() == [5, 11, 5, 5, 5, 67, 61, 49, 5, 17]
    demo = runs.settings("hparams/mfd_cmt.yaml", median_frames=1)
    assert demo["pseudo_label_median_frames"] == 7


def test_the_ablations_reach_the_labeler():
    labeler = runs.settings(clip_gate=False, confidence_weights=False)[
        "labeler"
    ]
    assert not labeler.clip_gate and not labeler.confidence_weights


def test_clips_without_labels_get_raw_and_filtered_scores(desed, tmp_path):
    output, flags = tmp_path / "run", runs.BRIEF | {"data_folder": desed}
    runs.run_recipe(output, **flags)
    assert not (output / "scores/raw").exists()
    for name in "a", "b.c":
        write_audio(tmp_path / f"eval/{name}.wav", 3, [(1, 2, "no")])
    flags |= {"eval_folder": tmp_path / "eval", "raw_scores": True}

    results = runs.run_recipe(output, "--test_only", **flags)

    assert results["clips"] == {"listed": 2, "scored": 2}
    figures = results["student"].values()
    assert not any(isinstance(figure, float) for figure in figures)
    for table in "student/a.tsv", "teacher/b.c.tsv":
        _, raw = read_score_table(output / "scores/raw" / table)
        _, filtered = read_score_table(output / "scores" / table)
        assert not np.array_equal(raw.values, filtered.values)
        expected = median_filter(raw.values, (7, 1))
        np.testing.assert_allclose(filtered.values, expected, atol=1e-6)
