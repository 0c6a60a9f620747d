"""Hashes of the code behind a cell, so that the cache never serves a stale result."""

import ast
import hashlib
import sys
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from types import ModuleType

from scaling_harness.contracts.registry import Kind, Registry
from scaling_harness.files import versions

HARNESS = Path(__file__).parent.parent


def hashed(*parts: object) -> str:
    state = hashlib.sha256()
    for part in parts:
        state.update(
            hashlib.sha256(part if isinstance(part, bytes) else str(part).encode()).digest()
        )
    return state.hexdigest()


@cache
def of_harness() -> str:
    """The libraries' versions, and the harness's own fitting and scoring code."""
    sources = [*HARNESS.glob("contracts/*.py"), *HARNESS.glob("fitting/*.py")]
    sources.append(HARNESS / "studies" / "cells.py")
    return hashed(versions(), *(path.read_bytes() for path in sorted(sources)))


def of_plugin(registry: Registry, kind: Kind, spec: str) -> str:
    """The spec, the plugin's module, and the plugin or user modules that it imports."""
    families = {
        entry.module.__name__.partition(".")[0]
        for entries in registry.entries.values()
        for entry in entries.values()
    }
    sources: dict[str, bytes] = {}
    _collect(registry.entry(kind, spec).module, families, sources)
    return hashed(spec.replace(" ", ""), *sorted(sources.values()))


def _collect(module: ModuleType, families: set[str], sources: dict[str, bytes]) -> None:
    path = Path(module.__file__ or "")
    if module.__name__ in sources or path.suffix != ".py":
        return
    source = getattr(module, "__source__", None) or path.read_text(encoding="utf-8-sig")
    constants = path.with_suffix(".json")  # a plugin keeps what it has learned beside its code
    sources[module.__name__] = source.encode() + (
        constants.read_bytes() if constants.is_file() else b""
    )
    for name in _imports(source, module.__package__ or ""):
        imported = sys.modules.get(name)
        file = getattr(imported, "__file__", None)
        if imported and file and not Path(file).is_relative_to(HARNESS):
            installed = any(Path(file).is_relative_to(p) for p in (sys.prefix, sys.base_prefix))
            if not installed or name.partition(".")[0] in families:
                _collect(imported, families, sources)


def _imports(source: str, package: str) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names
