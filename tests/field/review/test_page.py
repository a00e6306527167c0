"""The page, in a browser."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from cmt_plugin.cli.main import main
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.files import write_tsv
from cmt_plugin.training.loaders import TrainingLoader
from tests import runs
from tests.corpora import CLASSES, STRONG_HEADER, write_audio

BIRD = CLASSES[2]
MARKUP = '=<img src=x onerror="document.title=1"> & <\'script> $x.wav'
END_OF_SCRIPT = "</script><b>owl"


@pytest.fixture
def page(model_folder, tmp_path):
    """A false alarm, a confusion, and two misses."""
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    write_audio(tmp_path / "in" / MARKUP, 2, [(0.5, 1.5, BIRD)])
    write_audio(tmp_path / "in/b.wav", 2, [(0.5, 1.5, "no")])
    rows = [(MARKUP, 0.1, 0.3, END_OF_SCRIPT), ("b.wav", 0.5, 1.5, "007")]
    write_tsv(tmp_path / "truth.tsv", [STRONG_HEADER, *rows])
    arguments = [model_folder, tmp_path / "in", "--output", tmp_path / "page"]
    arguments += ["--reference", tmp_path / "truth.tsv"]
    main(["review", *map(str, arguments), "--keep_freed_memory", "False"])
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, faults = browser.new_context(offline=True).new_page(), []
        page.on("pageerror", faults.append)
        page.on("requestfailed", lambda r: ".flac" in r.url or faults.append(r))
        page.goto((tmp_path / "page/index.html").as_uri())
        yield page
        assert not faults


def shown(page, part):
    return sorted(page.locator(f".entry:visible {part}").all_inner_texts())


def entry(page, label):
    named = page.locator(".label", has_text=label)
    return page.locator(".entry").filter(has=named)


def test_a_user_filters_plays_marks_and_trains_again(
    page, own, tmp_path, monkeypatch
):
    assert shown(page, ".label") == sorted([BIRD, "no", "007", END_OF_SCRIPT])
    assert shown(page, ".file") == sorted([MARKUP, "b.wav"] * 2)
    assert page.title() == "cmt-sed review"
    page.wait_for_function("document.querySelector('.entry img').naturalWidth")
    assert "4,000 Hz" in shown(page, ".hertz span")
    assert "1.6 s" in shown(page, ".seconds span")

    page.select_option("#kind-filter", "miss")
    assert shown(page, ".label") == sorted(["007", END_OF_SCRIPT])
    page.select_option("#class-filter", "007")
    assert shown(page, ".label") == ["007"]
    page.select_option("#kind-filter", "")
    page.select_option("#class-filter", "")
    assert entry(page, "no").locator(".kind").inner_text() == "confusion"

    entry(page, BIRD).locator(".play").click()
    page.wait_for_function("document.querySelector('audio').currentTime > 0.1")

    entry(page, BIRD).locator(".right").click()
    entry(page, "007").locator(".wrong").click()
    entry(page, "no").locator(".other").fill("NA")
    page.keyboard.press("Enter")
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    assert page.inner_text("#progress") == "3 of 4 marked, not saved"
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(marks := tmp_path / "marks.tsv")

    batches, iterate = [], TrainingLoader.__iter__

    def remembered(loader):
        for batch in iterate(loader):
            windows = [loader.dataset.windows[p] for p in batch["position"]]
            batches.extend(zip(windows, batch["frame_targets"].numpy()))
            yield batch

    monkeypatch.setattr(TrainingLoader, "__iter__", remembered)
    tables = "--strong_tsv", str(own["strong_tsv"]), str(marks)
    runs.run(
        tmp_path / "run",
        *tables,
        **own | {"strong_tsv": None, "schedule_epochs": 4},
    )
    strong = Corpus.load(tmp_path / "run/manifests").splits["strong"]
    marked = {Path(r.wav).name: r.labels for r in strong if r.marked}
    assert marked == {MARKUP: [BIRD], "b.wav": ["NA"]}
    targets = next(t for w, t in batches if w.recording.wav.endswith(MARKUP))
    assert np.nansum(targets) == np.isfinite(targets).sum() > 0
    assert np.isfinite(targets).any(0).tolist() == [c == BIRD for c in CLASSES]
