"""Expand config paths: ${NAME} variables, glob patterns and directories of Parquet files."""

import glob
import hashlib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

ENVIRONMENT_VARIABLE = re.compile(r"\$\{(\w+)\}")
# Excel's lock files, and the markers and checksums that Spark leaves beside its data.
_LOCK_FILE_PREFIX = "~$"
_METADATA_PREFIXES = (".", "_")


def get_environment_variable(name: str) -> str:
    """Return the environment variable `name`, or raise ValueError if it is not set."""
    if name not in os.environ:
        raise ValueError(
            f"the environment variable {name} is not set. Set it before running reportgen"
        )
    return os.environ[name]


def expand_environment_variables(value: object) -> object:
    """Replace each ${NAME} in `value` with its value. A non-string is returned unchanged."""
    if not isinstance(value, str):
        return value
    return ENVIRONMENT_VARIABLE.sub(lambda match: get_environment_variable(match[1]), value)


def is_glob_pattern(path: Path) -> bool:
    """Return whether `path` contains * or ? and is not the name of an existing file.

    Brackets are not wildcards, because many real file names contain them.
    """
    return any(wildcard in str(path) for wildcard in "*?") and not os.path.lexists(path)


def _to_glob_pattern(path: Path) -> str:
    return str(path).replace("[", "[[]")


def expand_path(path: Path) -> list[Path]:
    """Expand `path` to its glob matches or a directory's Parquet files, or else to itself."""
    if os.path.isdir(path):
        return _find_parquet_parts(path)
    if not is_glob_pattern(path):
        return [path]
    matches = map(Path, glob.glob(_to_glob_pattern(path), recursive=True))  # noqa: PTH207
    return [p for p in matches if p.is_file() and not p.name.startswith(_LOCK_FILE_PREFIX)]


def _find_parquet_parts(root: Path) -> list[Path]:
    files: list[Path] = []
    for directory, subdirectories, names in os.walk(root, followlinks=True):
        # A name with "=" is a partition, whatever its prefix.
        subdirectories[:] = [
            name
            for name in subdirectories
            if "=" in name or not name.startswith(_METADATA_PREFIXES)
        ]
        files += filter(is_parquet_part, (Path(directory, name) for name in names))
    return files


def collect_files_by_name(paths: Sequence[Path]) -> dict[str, Path]:
    """Expand `paths`, and key each file by its path relative to their common directory.

    The keys keep any subdirectories that distinguish the files or name Parquet partitions.
    """
    files = sort_paths_naturally(file for path in paths for file in expand_path(path))
    if not files:
        return {}
    directories = [*filter(os.path.isdir, paths), *(file.parent for file in files)]
    try:
        root = os.path.commonpath([directory.absolute() for directory in directories])
    except ValueError:  # on different drives
        return {file.as_posix(): file for file in files}
    return {file.absolute().relative_to(root).as_posix(): file for file in files}


def combine_hashes(hashes: Mapping[str, str]) -> str:
    """Return the SHA-256 of the sha256sum listing for `hashes`, a map from file name to hash."""
    lines = "".join(f"{sha256}  {name}\n" for name, sha256 in hashes.items())
    return hashlib.sha256(os.fsencode(lines)).hexdigest()


def is_parquet_part(file: Path) -> bool:
    """Return whether `file` counts as a data file of a Parquet directory."""
    if file.name.startswith(_METADATA_PREFIXES):
        return False
    if file.suffix or not file.is_file():
        return file.suffix.lower() in (".parquet", ".parq", ".pq")
    # Hive and Athena give their parts no suffix.
    with suppress(OSError), file.open("rb") as stream:
        return stream.read(4) == b"PAR1"
    return True


def matches_file(path: Path, file: Path) -> bool:
    """Return whether the glob pattern or directory `path` would include `file` once it exists."""
    pattern, real_file = Path(os.path.realpath(path)), Path(os.path.realpath(file))
    if os.path.isdir(path):
        return real_file.is_relative_to(pattern) and is_parquet_part(real_file)
    if not is_glob_pattern(path) or real_file.name.startswith((_LOCK_FILE_PREFIX, ".")):
        return False
    if "**" in pattern.parts:
        return fnmatch(str(real_file), _to_glob_pattern(pattern).replace(f"**{os.sep}", "*"))
    return real_file.match(_to_glob_pattern(pattern))


def sort_paths_naturally(paths: Iterable[Path]) -> list[Path]:
    """Deduplicate `paths` and sort them in natural order, with part-2 before part-10."""

    unique_paths = {os.path.realpath(path): path for path in paths}.values()
    return sorted(unique_paths, key=lambda path: [*map(_get_natural_sort_key, path.parts)])


def _get_natural_sort_key(name: str) -> tuple[list[int | str], str]:
    # The split puts runs of digits at the odd indices.
    runs = re.split(r"([0-9]+)", name.casefold())
    return [int(run) if index % 2 else run for index, run in enumerate(runs)], name
