"""cmt-sed train: users' files become manifests and settings for the recipe."""

import shutil
import sys
from collections.abc import Mapping
from copy import copy
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import speechbrain as sb

from cmt_plugin.data.excerpts import choose_excerpts
from cmt_plugin.data.manifest import Corpus
from cmt_plugin.data.preparation import keep_apart, split_corpus
from cmt_plugin.data.windows import scoring_windows
from cmt_plugin.field.auto import preset, trials
from cmt_plugin.field.auto.choices import Choices
from cmt_plugin.field.auto.misfits import misfit_warnings, require_audible
from cmt_plugin.field.auto.survey import Survey
from cmt_plugin.field.corpus.decoding_cache import DecodingCache
from cmt_plugin.field.corpus.reading import read_corpus, with_plain_audio
from cmt_plugin.field.settings import FieldSettings
from cmt_plugin.field.teachers import Teachers
from cmt_plugin.files import atomic_file, digest_of, output_text
from cmt_plugin.hparams.flags import split_flags
from cmt_plugin.messages import warn
from cmt_plugin.model.folder import require_files
from cmt_plugin.packaged import import_recipe
from cmt_plugin.run_record import recorded_settings
from cmt_plugin.training.placement import place_run
from cmt_plugin.training.processes import join_processes, on_main_process
from cmt_plugin.training.run import RunFolder, has_checkpoint

Overrides = Mapping[str, list[str]]


def train(arguments: list[str]) -> None:
    """Prepares a run, and gives it to the recipe's ``main``."""
    run_flags, overrides = split_flags(arguments)
    file, run_opts, _ = sb.parse_arguments(run_flags)
    settings = FieldSettings(file, overrides)
    if settings["teachers"] and "method" not in settings.given:
        overrides["method"] = ["distillation"]
        settings = FieldSettings(file, overrides)
    if earlier := _earlier_preset(settings):
        overrides["preset"] = [earlier]
        settings = FieldSettings(file, overrides)
    # A mistake must show now, and not after hours of reading audio.
    for teacher in settings["teachers"] or ():
        require_files(Path(teacher))
    is_open = settings["preset"] == "auto"
    settings.build(
        set(settings) - {*preset.DEPENDENT_PARTS, "grid"}
        if is_open
        else settings
    )
    run_opts = place_run(run_opts, settings)
    join_processes(run_opts)
    run = RunFolder(settings, run_opts)
    preparation = _Preparation(run, settings, file, overrides)

    def with_file(path: Path) -> list[str]:
        """The recipe's arguments."""
        return [str(path) if word == file else word for word in run_flags]

    def try_briefly(chosen: Mapping, brief: Mapping) -> trials.Outcome:
        """Every process takes part, as it will in the run."""
        path = on_main_process(preparation.for_trial, chosen, brief)
        return trials.run_trial(with_file(path))

    won: Mapping[str, Any] = {}
    lines: list[str] = []
    is_hurried = settings["prepare_only"] or run_opts.debug
    if is_open and not (run.is_resumed or is_hurried):
        propose = partial(on_main_process, preparation.propose)
        won, lines = trials.hold_trials(propose, try_briefly)
    path = on_main_process(preparation.for_run, won, lines)
    import_recipe("train").main(with_file(path))


class _Preparation:
    """Writes manifests and a file of settings, in the main process."""

    def __init__(
        self,
        run: RunFolder,
        settings: FieldSettings,
        file: str,
        overrides: Overrides,
    ) -> None:
        self.run, self.settings, self.file = run, settings, file
        # A default name would follow the choices.
        self.overrides = {**overrides, "output_folder": [str(run.folder)]}
        self.cache = DecodingCache(run.cache_folder, settings["channel"])
        self.trials_folder = run.prepared_folder.with_name("trials")
        self.trial_corpus: Corpus | None = None

    def propose(self, won: Mapping[str, Any]) -> trials.Proposal:
        """What the rules choose, given the trials so far."""
        return trials.Proposal.of(self._choices(won))

    def for_trial(self, chosen: Mapping, brief: Mapping) -> Path:
        """Prepares a run that shares the cache, and has no test set."""
        folder = self.trials_folder / digest_of(chosen, brief)
        shutil.rmtree(folder, ignore_errors=True)
        flags = {name: [str(value)] for name, value in brief.items()}
        flags["output_folder"] = [str(folder)]
        flags["cache_folder"] = [str(self.run.cache_folder)]
        settings = FieldSettings(self.file, self.overrides | flags, chosen)
        if self.trial_corpus is None:
            # All trials validate on the same audio, whatever their windows.
            require_audible(self._survey, settings)
            self.trial_corpus = self._split(self._corpus, settings)
            self.trial_corpus.splits["test"] = []
        corpus = _copy(self.trial_corpus)
        return self._write(corpus, settings, folder / "cache/manifests")

    def for_run(self, won: Mapping[str, Any], trial_lines: list[str]) -> Path:
        """Prepares the run itself."""
        run, settings, survey = self.run, self.settings, self._survey
        shutil.rmtree(self.trials_folder, ignore_errors=True)
        if settings["preset"] == "auto":
            record = self._record(won, trial_lines)
            chosen = preset.read_choices(record, run.folder)
            settings = FieldSettings(self.file, self.overrides, chosen)
        if not run.is_resumed:
            require_audible(survey, settings)
        self._corpus.warnings += misfit_warnings(survey, settings)
        self._corpus.lowest_hertz = survey.lowest_hertz
        for warning in settings.idle_warnings():
            warn(warning)
        if settings["teachers"]:
            teachers = Teachers(settings, survey.classes, run.run_opts.device)
            if run.is_resumed or not settings["prepare_only"]:
                teachers.label(self._corpus)
        return self._write(self._corpus, settings, run.prepared_folder)

    @cached_property
    def _corpus(self) -> Corpus:
        return read_corpus(self.settings, self.cache, self.run.history)

    @cached_property
    def _survey(self) -> Survey:
        # Nothing that the recipe will score may be measured.
        apart = _copy(self._corpus)
        keep_apart(apart, self.run.history)
        return Survey(apart, self.settings["channel"])

    @cached_property
    def _given(self) -> dict[str, Any]:
        return preset.given_settings(self.settings)

    def _choices(self, won: Mapping[str, Any]) -> Choices:
        has_gpu = self.run.run_opts.device != "cpu"
        given = self._given
        return preset.choose_settings(self._survey, given, has_gpu, won)

    def _record(self, won: Mapping[str, Any], trial_lines: list[str]) -> str:
        """More data, or another machine, must not change a run's choices."""
        run, path = self.run, self.run.folder / preset.RECORD
        if run.is_resumed and path.exists():
            record = path.read_text("utf-8")
        else:
            record = f"{self._choices(won).as_yaml()}\n"
            if not (run.is_resumed or run.is_only_looked_at):
                with output_text(path) as file:  # The user may have edited it.
                    file.writelines(f"# {line}\n" for line in trial_lines)
                    file.write(record)
        is_result = self.settings["prepare_only"]
        print(record, file=sys.stdout if is_result else sys.stderr)
        return record

    def _split(self, corpus: Corpus, settings: FieldSettings) -> Corpus:
        """A copy of the corpus, split as the recipe will split it."""
        corpus, window = _copy(corpus), settings["grid"].window_seconds
        share, seed = settings["valid_share"], settings["seed"]
        split_corpus(corpus, self.run.history, share, seed, window)
        return corpus

    def _write(
        self, corpus: Corpus, settings: FieldSettings, folder: Path
    ) -> Path:
        """Decodes only what the recipe will read, and gives its file."""
        grid, excerpts = settings["grid"], {}
        if self.cache.not_plain:
            split = self._split(corpus, settings)
            streams = import_recipe("train").training_streams(split, settings)
            windows = streams.used_windows(settings["epoch_counter"].limit)
            scored = split.validation + split.splits["test"]
            windows += scoring_windows(scored, grid)
            excerpts = choose_excerpts(
                (window.file_span(grid) for window in windows),
                self.cache.not_plain,
                grid.sample_rate,
            )
        with_plain_audio(corpus, self.cache, grid.sample_rate, excerpts)
        corpus.save(folder)
        with atomic_file(folder / "settings.yaml") as scratch:
            scratch.write_text(settings.for_recipe(folder), "utf-8")
        return folder / "settings.yaml"


def _copy(corpus: Corpus) -> Corpus:
    """One whose splits and lists can be changed. The recordings are shared."""
    fields = {name: copy(value) for name, value in vars(corpus).items()}
    fields["splits"] = {name: some[:] for name, some in corpus.splits.items()}
    return Corpus(**fields)


def _earlier_preset(settings: FieldSettings) -> str | None:
    """The preset of a run that is continued without naming one."""
    if "preset" in settings.given or settings["preset"] != "auto":
        return None
    folder = Path(settings["output_folder"])
    if not (has_checkpoint(folder) or "output_folder" in settings.given):
        # The default folder is named after the preset.
        folder = (
            folder.parent.with_name(settings.run_name("full")) / folder.name
        )
    is_begun = has_checkpoint(folder)
    return recorded_settings(folder).get("preset") if is_begun else None
