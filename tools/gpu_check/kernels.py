"""The stage `kernels`: each kernel, and the library's attention, against its plain form."""

from checks import run_checks
from workspace import BUILD, Workspace, require


def kernels(workspace: Workspace) -> None:
    printed = workspace.execute(BUILD / "tests/unit/gpu_kernels", "--durations=yes")
    # Catch2 counts a skipped test as no failure, and they skip if they find no GPU.
    require("All tests passed" in printed, "some tests were skipped")


if __name__ == "__main__":
    run_checks({"kernels": kernels})
