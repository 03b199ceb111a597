"""The pack: a build with the libraries that it needs, except for those of pip's torch and glibc.

As a script it packs a build folder, and must be run by the Python whose torch that was built with.
"""

import importlib.metadata
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
ARCHIVE = ROOT / "build-pack/trainhost.tar.xz"
UNPACKED = ROOT / "build-gpu"
MAX_BYTES = 50_000_000

CONTENTS = "bin/*", "lib/trainhost/*/*", "tests/plugins/*/*.so", "tests/unit/*"
# Where the binaries look for libraries. Unpacking makes site-packages a link to the machine's own.
TORCH_FOLDERS = "torch/lib", "nvidia/cu13/lib"
RUN_PATH = *(f"site-packages/{folder}" for folder in TORCH_FOLDERS), "libraries"
GLIBC_OR_DRIVER = re.compile(r"(ld-linux.*|lib(c|dl|m|pthread|resolv|rt|util|cuda))\.so\.\d+")


def site_packages() -> Path:
    torch = importlib.util.find_spec("torch")
    if torch is None or torch.origin is None:
        sys.exit(f"gpu-check: {sys.executable} has no torch. Set PYTHON to one that has.")
    return Path(torch.origin).parents[1]


def printed(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


def needed_by(binary: Path) -> list[str]:
    return re.findall(r"Shared library: \[(.*)\]", printed("readelf", "--dynamic", binary))


def libraries_for(binaries: Iterable[Path]) -> dict[str, Path]:
    """What they need of this environment, directly or not, by name."""
    of_torch = {path.name for each in TORCH_FOLDERS for path in (site_packages() / each).iterdir()}
    found: dict[str, Path] = {}
    waiting = list(binaries)
    while waiting:
        for name in needed_by(waiting.pop()):
            if not (name in found or name in of_torch or GLIBC_OR_DRIVER.fullmatch(name)):
                found[name] = Path(sys.prefix, "lib", name).resolve(strict=True)
                waiting.append(found[name])
    return found


def copy_relocated(source: Path, folder: Path, name: str | Path) -> None:
    target = folder / name
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    # The symbols stay, for stack traces.
    printed("strip", "--strip-debug", target)
    if needed_by(target):
        top = os.path.relpath(folder, target.parent)
        # Unlike RUNPATH, RPATH wins over LD_LIBRARY_PATH, which often names another CUDA.
        run_path = ":".join(f"$ORIGIN/{top}/{each}" for each in RUN_PATH)
        printed("patchelf", "--force-rpath", "--set-rpath", run_path, target)


def pack(build: Path) -> None:
    binaries = [path for each in CONTENTS for path in build.glob(each) if path.is_file()]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for path in binaries:
            copy_relocated(path, folder, path.relative_to(build))
        for name, path in libraries_for(binaries).items():
            copy_relocated(path, folder, f"libraries/{name}")
        (folder / "torch-version").write_text(importlib.metadata.version("torch"))
        (folder / "commit").write_text(
            printed("git", "-C", ROOT, "describe", "--always", "--dirty")
        )
        ARCHIVE.parent.mkdir(exist_ok=True)
        with tarfile.open(ARCHIVE, "w:xz") as archive:
            archive.add(folder, ".")
    size = ARCHIVE.stat().st_size
    print(f"{ARCHIVE}: {size / 1e6:.1f} MB")
    if size > MAX_BYTES:
        sys.exit(f"gpu-check: the pack may have at most {MAX_BYTES / 1e6:.0f} MB")


def unpack() -> Path:
    """Returns a folder that is laid out as a build folder is."""
    if not ARCHIVE.exists():
        sys.exit(f"gpu-check: {ARCHIVE} is missing. Make it with tools/gpu-check --pack.")
    shutil.rmtree(UNPACKED, ignore_errors=True)
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(UNPACKED, filter="data")
    (UNPACKED / "site-packages").symlink_to(site_packages())
    return UNPACKED


if __name__ == "__main__":
    pack(Path(sys.argv[1]))
