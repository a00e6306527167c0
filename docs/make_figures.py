"""Draws the manual's pictures, in the folder where both tutorials were run."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from playwright.sync_api import sync_playwright

from cmt_plugin import ConfidentPseudoLabeler, Prediction, SoundEventDetector
from cmt_plugin.cli.main import main
from cmt_plugin.data.manifest import Corpus, Recording
from cmt_plugin.field.archive.job import DetectionJob
from cmt_plugin.plots.canvas import canvas

IMAGES = Path(__file__).parent / "images"
DEMO = Path("results/demo/small-cmt-crnn/1")


def draw_method() -> None:
    """Follows made-up teacher scores through the real labeler."""
    levels = [0.1, 0.85, 0.3, 0.7, 0.1, 0.8, 0.1]
    curve = np.repeat(levels, [10, 16, 2, 12, 16, 2, 12])
    curve = curve + np.random.default_rng(0).normal(0, 0.04, (2, len(curve)))
    teacher: Any = Prediction(
        torch.tensor([[0.9, 0.4]]), torch.tensor(curve.T[None]).clamp(0, 1)
    )
    labels = ConfidentPseudoLabeler(median_frames=7)(teacher)
    rows = {
        "teacher's\nscores": teacher.frame,
        "above 0.5,\nand gated": ConfidentPseudoLabeler(median_frames=1)(
            teacher
        ).frame,
        "pseudo-labels\n(equation 4)": labels.frame,
        "weights\n(equation 8)": labels.frame_weight,
    }
    with canvas(IMAGES / "method.png", 8, 4.2) as figure:
        grid = figure.subplots(len(rows), 2, sharex=True, sharey=True)
        for panels, (name, values) in zip(grid, rows.items()):
            panels[0].set_ylabel(name, rotation=0, ha="right", va="center")
            for k, axes in enumerate(panels):
                axes.stairs(
                    values[0, :, k], fill=True, color=f"C{k}", alpha=0.7
                )
        for k, verdict in enumerate(["present", "absent"]):
            grid[0, k].axhline(0.5, color="0.3", linestyle=":")
            grid[0, k].set_title(
                f"clip score {teacher.clip[0, k]:.1f}: {verdict}"
            )
            grid[-1, k].set_xlabel("frame")


def busy_clip(run: Path) -> Recording:
    """The first test clip that has four events."""
    test = Corpus.load(run / "manifests").splits["test"]
    return next(r for r in test if len(r.events or ()) == 4)


def draw_detection(run: Path) -> None:
    """Plots a clip as detect does."""
    clip = busy_clip(run)
    detector = SoundEventDetector.from_hparams(run / "model")
    DetectionJob(detector, [Path(clip.wav)], 0.5, IMAGES).write("tsv", None)
    (IMAGES / f"{clip.id}.png").replace(IMAGES / "detection.png")


def draw_review(run: Path) -> None:
    """Photographs an entry whose question is rejected and next event right."""
    clip = busy_clip(run)
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        main(["review", str(run / "model"), clip.wav, "--output", folder])
        chromium = shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_viewport_size({"width": 1100, "height": 800})
        page.goto(Path(folder, "index.html").as_uri())
        entry = page.locator(".entry").first
        entry.wait_for()
        for key in "w", "ArrowRight", "r", "ArrowRight":
            page.keyboard.press(key)
        entry.screenshot(path=IMAGES / "review.jpg", quality=85)


if __name__ == "__main__":
    draw_method()
    draw_detection(DEMO)
    draw_review(DEMO)
    shutil.copy(DEMO / "pseudo_labels.png", IMAGES)
    shutil.copy("activity.png", IMAGES)
