"""New plugin files from the templates."""

import re
from importlib.resources import files
from pathlib import Path

from scaling_harness.contracts.registry import KINDS, registry
from scaling_harness.errors import HarnessError, suggestion
from scaling_harness.files import write_file


def new_plugin(kind: str, name: str, folder: Path) -> Path:
    if kind not in KINDS:
        raise HarnessError(f"Unknown kind of plugin '{kind}'. {suggestion(kind, KINDS)}")
    name = name.removesuffix(".py")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name):
        raise HarnessError(
            f"'{name}' cannot name a plugin. Start with a letter, then use letters, digits and -."
        )
    if any(name in entries for k, entries in registry().entries.items() if k == kind):
        raise HarnessError(
            f"There is already a {kind} named '{name}'. Choose another name, such as my-{name}."
        )
    class_name = "".join(part.capitalize() for part in re.split("[-_]", name)) + kind.capitalize()
    template = (files("scaling_harness.testing") / "templates" / f"{kind}.py.txt").read_text(
        "utf-8"
    )
    path = folder / f"{name}.py"
    write_file(
        path, re.sub("NAME|CLASS", lambda m: name if m[0] == "NAME" else class_name, template), None
    )
    return path
