"""`reportgen run --watch`: rerun whenever a config or one of its inputs changes."""

import contextlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import watchfiles

from reportgen.batch.runner import RunOptions
from reportgen.batch.tasks import find_configs
from reportgen.cli import startup
from reportgen.cli.terminal import print_error
from reportgen.config.loading import load_config
from reportgen.config.paths import is_glob_pattern
from reportgen.config.theme import load_theme
from reportgen.errors import ReportError

_DEBOUNCE_MILLISECONDS = 25  # a save is over when its writes pause for this long
_RESCAN_INTERVAL_SECONDS = 1


def watch_inputs(
    paths: Sequence[Path], options: RunOptions, run: Callable[[RunOptions], int]
) -> int:
    """Call `run` with `options` now and on each change to the configs in `paths` or their inputs.

    It returns only by an interrupt. Directories are watched instead of files, because editors save
    by replacing the file.
    """
    config_directories = {_resolve_path(path) for path in paths if os.path.isdir(path)}
    startup.prepare_worker(frozenset({".html"}))
    while True:
        inputs, is_first_run = _list_input_paths(paths), True
        can_gain_files = any(is_glob_pattern(path) or os.path.isdir(path) for path in inputs)
        scanned_at = time.monotonic()
        directories = config_directories | {
            next(parent for parent in path.parents if os.path.isdir(parent)) for path in inputs
        }
        for changes in watchfiles.watch(
            *directories,
            watch_filter=None,
            recursive=False,
            step=_DEBOUNCE_MILLISECONDS,
            # The first timeout shows that the watch is active, so no later change can be missed.
            rust_timeout=100,
            yield_on_timeout=True,
        ):
            changed = {Path(name) for _, name in changes}
            has_config_change = any(
                p.parent in config_directories and p.suffix in (".yaml", ".yml") for p in changed
            )
            # A glob or directory source can gain a file at any depth, so rescan periodically.
            if can_gain_files and time.monotonic() > scanned_at + _RESCAN_INTERVAL_SECONDS:
                if _list_input_paths(paths) != inputs:
                    break
                scanned_at = time.monotonic()
            if is_first_run or has_config_change or changed & inputs:
                if not is_first_run and _list_input_paths(paths) != inputs:
                    break
                try:
                    run(options)
                except ReportError as error:
                    print_error(str(error))
                if is_first_run:
                    print_error("Watching for changes. Press Ctrl+C to stop.")
                options, is_first_run = replace(options, force=False), False


def _list_input_paths(paths: Sequence[Path]) -> set[Path]:
    """Return the configs in `paths` and their input files. An invalid config adds only itself."""
    inputs = [path for path in paths if not os.path.isdir(path)]
    with contextlib.suppress(ReportError):
        for path in find_configs(paths):
            inputs.append(path)
            with contextlib.suppress(ReportError):
                config = load_config(path).config
                inputs += config.input_files
                inputs += load_theme(config.css, config.template).asset_files
    return set(map(_resolve_path, inputs))


def _resolve_path(path: Path) -> Path:
    return Path(os.path.realpath(path))
