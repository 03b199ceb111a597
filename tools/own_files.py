"""Lets a tool replace the files that it wrote, and no others of the same name."""

import json
from collections.abc import Iterable
from pathlib import Path


def check_replaceable(path: Path, fields: Iterable[str]) -> None:
    """A file of JSON lines is taken for the tool's own if its first row has just these fields."""
    if not path.exists() or path.stat().st_size == 0:
        return
    with path.open("rb") as lines:
        try:
            first = json.loads(lines.readline())
        except ValueError:
            first = None
    if not isinstance(first, dict) or first.keys() != set(fields):
        raise FileExistsError(f"{path} holds other data. Move it, or name another folder.")
