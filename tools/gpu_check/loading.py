"""The stage `plugins`: what the machine has, and that each plugin loads on it."""

import importlib.metadata
import os
import platform
import re

from checks import run_checks
from workspace import BINARY, BUILD, DEVICE, IS_SIMULATED, Workspace, require


def versions(workspace: Workspace) -> None:
    torch = importlib.metadata.version("torch")
    workspace.note(f"{platform.platform()}, {os.cpu_count()} cores")
    workspace.note(f"Python {platform.python_version()}, torch {torch}")
    if not IS_SIMULATED:
        wanted = (BUILD / "torch-version").read_text()
        workspace.note(f"The pack is of commit {(BUILD / 'commit').read_text()}")
        require(torch.partition("+")[0] == wanted, f"the pack needs torch {wanted}, not {torch}")
    workspace.execute("ldd", BINARY)
    workspace.execute(BINARY, "--version")


def driver(workspace: Workspace) -> None:
    workspace.execute("nvidia-smi")


def plugins(workspace: Workspace) -> None:
    # A plugin that does not load is left out of the list, with a warning.
    listed = re.findall(
        r"^(\w+) +(\w+)", workspace.execute(BINARY, "plugins", "list"), re.MULTILINE
    )
    built = {(path.parent.name, path.stem) for path in BUILD.glob("lib/trainhost/*/*.so")}
    require(built, "there are no plugins")
    require(built <= set(listed), f"these did not load: {sorted(built - set(listed))}")
    workspace.note(f"All {len(built)} plugins load")


if __name__ == "__main__":
    has_driver = DEVICE == "cuda" and not IS_SIMULATED
    run_checks(
        {"versions": versions, "plugins": plugins} | ({"driver": driver} if has_driver else {})
    )
