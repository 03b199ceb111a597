"""Runs the checks of one stage side by side, and reports on each."""

import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NoReturn

from workspace import Failure, Workspace, require

Check = Callable[[Workspace], None]


class Unavailable(Exception):
    """The machine cannot do what the check needs."""


def verdict_of(check: Check, workspace: Workspace) -> str:
    try:
        check(workspace)
        # The run goes on with the plain form, so its results do not show this.
        require("differs from its plain form" not in workspace.logged(), "a kernel is wrong")
    except Unavailable as reason:
        return f"skipped: {reason}"
    except Failure as failure:
        return f"FAILED: {failure}"
    except Exception:
        return f"FAILED: {traceback.format_exc()}"
    return "passed"


def run_checks(checks: Mapping[str, Check]) -> NoReturn:
    verdicts: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        workspaces = {name: Workspace(Path(tempfile.mkdtemp(dir=scratch))) for name in checks}

        def report(name: str, verdict: str) -> None:
            verdicts[name] = verdict
            print(f"## {name}: {verdict}\n\n{workspaces[name].logged()}")

        names = {pool.submit(verdict_of, checks[name], workspaces[name]): name for name in checks}
        try:
            for future in as_completed(names):
                report(names[future], future.result())
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            for name in checks.keys() - verdicts.keys():
                report(name, "FAILED: it did not end in time")

        def having(word: str) -> list[str]:
            return [name for name in checks if verdicts[name].startswith(word)]

        others = (
            f"; {word}: {', '.join(having(word))}" for word in ("FAILED", "skipped") if having(word)
        )
        print(f"{len(having('passed'))} of {len(checks)} passed{''.join(others)}")
    sys.exit(1 if having("FAILED") else 0)
