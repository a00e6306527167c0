import pytest
import torch
from hyperpyyaml import load_hyperpyyaml

from cmt_plugin import InputError, MatchedPseudoLabeler, MelMagnitudes
from tests import runs


@pytest.fixture
def load(tmp_path):
    def with_file(text, **flags):
        (tmp_path / "mine.yaml").write_text(text)
        settings = runs.settings(tmp_path / "mine.yaml", **flags)
        warnings = settings.warnings + settings.idle_warnings()
        return load_hyperpyyaml(settings.text) | {"warnings": warnings}

    return with_file


def test_the_stock_loader_builds_the_file_too():
    with open(runs.HPARAMS) as file:
        hparams = load_hyperpyyaml(file)
    model = hparams["build_model"](classes=list("0123456789"))
    assert sum(p.numel() for p in model.parameters()) == 1_112_420


def test_only_what_was_chosen_is_built_and_only_once(monkeypatch):
    built = []
    for kind in MelMagnitudes, MatchedPseudoLabeler:

        def counted(self, *args, original=kind.__init__, **keywords):
            built.append(type(self))
            original(self, *args, **keywords)

        monkeypatch.setattr(kind, "__init__", counted)
    load_hyperpyyaml(runs.settings(lr=0.1).text)
    assert built == [MelMagnitudes]


def test_a_file_of_differences_lies_between_the_recipe_and_the_flags(load):
    hparams = load(
        "lr: !ref <mine>\nmine: 0.02\nn_mels: 32\nmethod: cmt_plus\n"
        "build_network: {context_gating: True}",
        n_mels="48",
    )
    assert hparams["schedule"].lr == 0.02
    assert hparams["features"].settings["n_mels"] == 48
    assert hparams["build_network"].keywords["context_gating"] is True
    assert hparams["build_network"].keywords["channels"] == [16, 32, 64]
    assert hparams["chosen_method"].weight == 1.0
    assert hparams["warnings"] == []


def test_a_file_may_hold_speechbrains_run_options(load):
    assert load("precision: bf16")["precision"] == "bf16"


def test_a_placeholder_must_be_given(load):
    text = "data_folder: !PLACEHOLDER"
    assert load(text, data_folder="d")["preset"] == "full"
    with pytest.raises(InputError, match="'data_folder' is a !PLACEHOLDER"):
        load(text)


def test_a_flag_with_the_same_class_keeps_the_other_keywords(load):
    factory = load("", opt_class="!name:torch.optim.Adam {eps: 0.1}")[
        "opt_class"
    ]
    assert factory.func is torch.optim.Adam
    assert factory.keywords == {"fused": True, "eps": 0.1}


@pytest.mark.parametrize(
    "text, flags, message",
    [
        (
            "metod: cmt_plus",
            {},
            "mine.yaml: metod is not a setting.*mean method",
        ),
        ("lr: [", {}, "mine.yaml: not valid YAML"),
        ("- lr", {}, "mine.yaml: expected settings"),
        ("lr: !ref <nowhere>", {}, '"nowhere" is not valid'),
        ("n_mels: !ref <features>", {}, "refer to each other"),
        ("own_losses:", {}, "own_losses takes entries by name"),
        ("strong_real: nope", {}, "strong_real takes True or False"),
        ("strong_tsv: a.tsv", {}, "strong_tsv is not a .* cmt-sed train"),
        ("", {"classes": "a"}, "--classes is not a .* cmt-sed train"),
        ("", {"preset": "auto"}, "auto is for the command cmt-sed train"),
        ("", {"channel": "1"}, "--channel is not a .* cmt-sed train"),
        ("", {"strong_real": "True"}, "need a --data_folder"),
        ("hop_length: 0", {}, "mine.yaml: hop_length takes a whole number"),
        ("", {"hop_length": "0"}, "--hop_length takes a whole number above 0"),
        ("", {"channels": "16"}, "--channels takes a list"),
        ("", {"time_pooling": "[0, 1, 1]"}, "--time_pooling takes a list"),
        ("", {"channels": "[]"}, "--channels takes a list"),
        ("", {"median_frames": "[]"}, "--median_frames takes whole numbers"),
        ("unlabeled_frequencies: []", {}, "unlabeled_frequencies takes shares"),
        ("", {"lr": "[1"}, "--lr: not valid YAML"),
        ("", {"encoder": "bests"}, "'bests' is not one of: none, whisper"),
        ("", {"init_from": "nowhere"}, "nowhere: no such folder"),
    ],
)
def test_a_mistake_is_named(text, flags, message, load):
    with pytest.raises(InputError, match=message):
        load(text, **flags)


@pytest.mark.parametrize(
    "text, flags, warning",
    [
        ("", {"mixup": "50"}, "mixup takes a share from 0 to 1, not 50"),
        ("channels: 16", {}, "channels takes a list"),
        ("build_network: !name:cmt_plugin.CRNN", {"dropout": "0"}, "no effect"),
        ("opt_class: !name:torch.optim.SGD {lr: 0.1}", {}, "set lr instead"),
        ("", {"encoder_source": "a/b"}, "encoder_source has no effect"),
        ("method: mean_teacher", {"clip_threshold": "0.9"}, "no effect"),
    ],
)
def test_an_odd_value_that_can_run_gets_a_warning(text, flags, warning, load):
    [given] = load(text, **flags)["warnings"]
    assert warning in given


@pytest.mark.parametrize(
    "flags, name",
    [
        ({"encoder": "whisper"}, "small-cmt-crnn-whisper"),
        (
            {"encoder": "ast", "encoder_lr": "1e-4"},
            "small-cmt-crnn-ast-finetuned",
        ),
        ({"encoder": "!new:tests.parts.Envelope"}, "small-cmt-crnn-Envelope"),
    ],
)
def test_the_output_folder_tells_encoders_apart(flags, name, load):
    assert load("", **flags)["output_folder"] == f"results/demo/{name}/1"


def test_a_copy_of_the_recipe_keeps_the_presets_other_values(load):
    text = runs.HPARAMS.read_text().replace("lr: 0.001", "lr: 0.002")
    hparams = load(
        text.replace("initial_probability: 0.5", "initial_probability: 0.3")
    )
    keywords = hparams["build_network"].keywords
    assert (hparams["lr"], hparams["n_mels"]) == (0.002, 64)
    assert keywords["initial_probability"] == 0.3
    assert keywords["rnn_class"] is torch.nn.LSTM


def test_a_misspelt_key_in_a_copy_of_the_recipe_is_refused(load):
    with pytest.raises(InputError, match="clip_gaet is not.*mean clip_gate"):
        load(runs.HPARAMS.read_text() + "clip_gaet: False")


def test_a_runs_own_yaml_builds_the_same_again(load):
    # This rate is cmt.yaml's, and must not give way to the preset's.
    first = runs.settings(lr=0.001, encoder="!new:tests.parts.Envelope")
    again = load(first.text)
    assert (again["schedule"].lr, again["n_mels"], again["warnings"]) == (
        0.001,
        64,
        [],
    )
    [warning] = load(first.text, n_mels=32)["warnings"]
    assert "--n_mels changes no other key" in warning


def test_a_file_can_build_on_the_output_folder(load):
    text = "cache_folder: !ref <output_folder>/mine"
    assert load(text)["cache_folder"] == "results/demo/small-cmt-crnn/1/mine"


@pytest.mark.parametrize(
    "path", ["a=b #1: <c>", "(1, 2)", "007", "no", "\udcfc"]
)
def test_a_path_stays_text(path, load):
    hparams = load("", data_folder=path)
    assert hparams["data_folder"] == hparams["corpus"] == path
    assert hparams["output_folder"] == f"results/{path}/full-cmt-crnn/1"


def test_an_own_method_stands_beside_ours(load):
    text = (
        "method: mine\nown_methods:\n  mine: !new:cmt_plugin.Method\n"
        "    - !ref <averaged_teacher>\n"
        "    - !new:cmt_plugin.MSEConsistencyLoss\n    - 7"
    )
    hparams = load(text)
    assert (hparams["chosen_method"].weight, hparams["warnings"]) == (7, [])
    assert hparams["output_folder"] == "results/demo/small-mine-crnn/1"
    assert load(text, method="cmt")["chosen_method"].weight == 0.2
    with pytest.raises(InputError, match="'mime' is not one of: cmt.*mine"):
        load(text, method="mime")


def test_a_new_setting_needs_code_that_reads_it(load, tmp_path):
    (tmp_path / "reader.py").write_text(
        "def read(brain):\n"
        "    # hparams.epochs\n"
        '    return brain.hparams.alpha, brain.hparams.get("lr_ramps")\n'
    )
    text = "__part: !name:reader.read\nalpha: 3\nlr_ramps: 2\n"
    assert load(text, alpha=4)["alpha"] == 4
    for typo in "alhpa", "epochs", "learning_rate":
        with pytest.raises(InputError, match=f"{typo} is not a setting"):
            load(f"{text}{typo}: 1")
