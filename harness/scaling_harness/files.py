"""Where the harness keeps files, and how it writes them without losing anything."""

import os
import uuid
from pathlib import Path
from typing import Literal

from scaling_harness.errors import HarnessError

FileKind = Literal["grid", "fit", "scores", "report"]
HEAD = 100  # bytes within which any file but Parquet has its marker


def marker(kind: FileKind) -> str:
    """The text that a file carries, in a comment or its metadata, to show that we wrote it."""
    return f"scaling-harness:{kind}"


def is_ours(path: Path, kind: FileKind) -> bool:
    """Whether the file carries the marker where we put it. Text that merely quotes it does not."""
    try:
        content = path.read_bytes()
    except OSError:
        return False
    return marker(kind).encode() in (content if content.startswith(b"PAR1") else content[:HEAD])


def check_writable(path: Path, kind: FileKind | None) -> None:
    """Refuse a path that holds anything but our own file of this kind (None: anything at all)."""
    if path.exists() and not (kind and is_ours(path, kind)):
        reason = f" and is not a {kind} file written by scaling-harness" if kind else ""
        raise HarnessError(f"{path} already exists{reason}. Move it, or choose another path.")


def write_file(path: Path, content: str | bytes, kind: FileKind | None) -> None:
    """Write atomically. Only content that holds `marker(kind)` can be replaced later."""
    check_writable(path, kind)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content.encode() if isinstance(content, str) else content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise HarnessError(f"Cannot write {path}: {error.strerror}.") from error


def versions() -> dict[str, str]:
    """The releases that decide a result, for its provenance."""
    from importlib.metadata import version

    return {name: version(name) for name in ("scaling-harness", "numpy", "scipy", "sympy", "cma")}


def cache_folder() -> Path:
    """The folder for fetched grids and finished cells. It is safe to delete."""
    if chosen := os.environ.get("SCALING_HARNESS_CACHE"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "scaling-harness"
