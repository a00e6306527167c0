import random
import subprocess
import sys
from itertools import starmap

import pytest

from cmt_plugin import Event
from cmt_plugin.events import clip_id
from cmt_plugin.field.labels.event_output import EventOutput
from cmt_plugin.field.labels.formats import dcase
from cmt_plugin.field.labels.formats.raven_output import RavenSound
from cmt_plugin.field.labels.label_set import Part
from cmt_plugin.field.labels.reading import LabelReader
from cmt_plugin.field.labels.track_names import by_recording

CLASSES = [
    *("no", "007", "NA", "Grünspecht $x$", "1e3", 'the "big" one', "a, b"),
    *('"quoted"', '"open', "a;b", "=1+1", "[noise]", "call (2)", "onset"),
    *("filename", "nocall", "POS", "\\", "-1", "0.5", ""),
]
NAMES = ["a b.wav", "x=1/Y-_30.000_40.000.flac", "007", "NA", "a_label.wav"]
NAMES += ['"it".wav', "site/pond.Table.1.wav", "[x].wav"]


def random_clips(rng, n_clips):
    def event():
        onset = round(rng.uniform(0, 10 ** rng.randrange(5)), rng.randrange(12))
        length = rng.choice([1.0, 1e-7, rng.random()])
        label = rng.choice(CLASSES)
        score = rng.randrange(1000) / 1000 if label else 1.0
        return Event(onset, onset + length, label, score)

    names = rng.sample(NAMES, n_clips)
    return {name: [event() for _ in range(rng.randrange(4))] for name in names}


def read_back(path):
    clips = by_recording(LabelReader().read(path))
    return {clip_id(name): clip.selections() for name, clip in clips.items()}


def certain(clips):
    return {
        clip_id(name): [Event(*event[:3]) for event in events]
        for name, events in clips.items()
    }


@pytest.mark.parametrize("with_scores", [False, True])
@pytest.mark.parametrize("form", ["tsv", "csv", "raven", "audacity", "json"])
def test_what_a_format_writes_it_reads(form, with_scores, tmp_path):
    for seed in range(100):
        rng = random.Random(seed)
        clips = random_clips(rng, 1 if form == "audacity" else 3)
        if form == "audacity":
            clips = {"pond": clips.popitem()[1]}
        with open(tmp_path / "pond.txt", "w", encoding="utf-8") as file:
            output = EventOutput(form, None, with_scores=with_scores)
            parts = starmap(Part, clips.items())
            output.write(file, parts, lambda n: RavenSound(n, 8000))
        scored = {clip_id(name): events for name, events in clips.items()}
        wanted = (
            scored if with_scores or form in ("csv", "json") else certain(clips)
        )
        assert read_back(tmp_path / "pond.txt") == wanted, seed


@pytest.mark.parametrize("seed", range(10))
def test_labels_survive_a_chain_of_conversions(seed, tmp_path, convert):
    clips = random_clips(random.Random(seed), 5)
    # Times that run on across recordings are written to the nanosecond.
    for events in clips.values():
        events[:] = (
            Event(round(e[0], 9), round(e[1], 9), e[2]) for e in events
        )
    path = tmp_path / "first.tsv"
    with open(path, "w", encoding="utf-8") as file:
        dcase.write(file, starmap(Part, clips.items()))
    for form, name in [
        ("raven", "one.txt"),
        ("raven", "tables"),
        ("audacity", "tracks"),
        ("tsv", "last.tsv"),
    ]:
        convert(path, f"--format {form} --output {tmp_path / name}")
        path = tmp_path / name
        assert read_back(path) == certain(clips)


def test_weak_labels_return_from_their_table(saved, convert, tmp_path):
    weak = saved("filename|event_labels\na.wav|dog,cat\nb.wav|\n", "weak.tsv")
    convert(weak, f"--output {tmp_path / 'out.tsv'}")
    labels = LabelReader().read(tmp_path / "out.tsv")
    tags = {name: clip.tags for name, clip in labels.clips.items()}
    assert labels.is_weak and tags == {"a.wav": ["cat", "dog"], "b.wav": []}


def test_convert_keeps_its_input_and_one_track_to_a_file(saved, convert):
    path = saved("a.wav|1|2|dog\nb.wav|1|2|dog")
    with pytest.raises(SystemExit, match="this is the input"):
        convert(path, f"--output {path}")
    with pytest.raises(SystemExit, match="this is the input"):
        convert(saved("1|2|dog"), f"--format audacity --output {path.parent}")
    path = saved("a.wav|1|2|dog\nb.wav|1|2|dog")
    with pytest.raises(SystemExit, match="2 recordings.*folder"):
        convert(path, "--format audacity")


def test_the_writers_load_no_slow_library():
    code = "import sys, cmt_plugin.field.labels.{}; print(*sys.modules)"
    for module in "event_output", "options":
        command = [sys.executable, "-c", code.format(module)]
        loaded = subprocess.check_output(command, text=True).split()
        assert not {"pandas", "scipy", "torch"} & set(loaded)
