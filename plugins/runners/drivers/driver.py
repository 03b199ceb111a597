"""Runs solution.py and then tests.py as one program, and reports on descriptor 3.

It starts once for every candidate, so it imports nothing that Python has not loaded already.
"""

import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, NoReturn

token = posix.read(0, 64)
entry = sys.argv.pop()


def report(verdict: str, detail: str = "") -> "NoReturn":
    try:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
    finally:
        posix.write(3, token + f" {verdict} {detail[:2000]}".encode(errors="replace"))
        posix._exit(0)


def frames_of(error: BaseException) -> "list[tuple[FrameType, int]]":
    frames, link = [], error.__traceback__
    while link is not None:
        frames.append((link.tb_frame, link.tb_lineno))
        link = link.tb_next
    return frames


def report_error(error: BaseException) -> "NoReturn":
    if isinstance(error, MemoryError):
        report("memory_limit", "MemoryError")
    places = [
        f"{frame.f_code.co_filename}:{line}: "
        for frame, line in frames_of(error)
        if frame.f_code.co_filename in ("solution.py", "tests.py")
    ]
    verdict = "failed" if isinstance(error, AssertionError) else "runtime_error"
    report(verdict, f"{''.join(places[-1:])}{type(error).__name__}: {error}".rstrip(": "))


class InstalledPackages:
    """Does the slow work of `site` only when an import needs it."""

    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "Any":
        sys.meta_path.remove(self)
        import site
        from importlib.machinery import PathFinder

        site.main()
        return PathFinder.find_spec(name, path)


def watch_unittest() -> "set[Any]":
    """The results of all the test cases that will be run, however they are."""
    import unittest

    results = set()
    run = unittest.TestCase.run

    def run_and_keep(self: "Any", result: "Any" = None) -> "Any":
        result = run(self, result)
        results.add(result)
        return result

    unittest.TestCase.run = run_and_keep  # type: ignore[method-assign]
    return results


def watch_calls(names: "dict[str, Any]") -> "list[bool]":
    """Gets an item when the function is first called."""
    function = names.get(entry)
    calls: list[bool] = []

    def note_call(*arguments: "Any", **keywords: "Any") -> "Any":
        if not calls:
            calls.append(True)
            names[entry] = function
        return function(*arguments, **keywords)  # type: ignore[misc]

    if type(function) is type(note_call):
        note_call.__dict__ = function.__dict__
        names[entry] = note_call
    else:
        calls.append(True)
    return calls


def main() -> "NoReturn":
    sources = {}
    for name in ("solution.py", "tests.py"):
        with open(name, "rb") as file:
            sources[name] = file.read()
    try:
        solution, tests = (compile(source, name, "exec") for name, source in sources.items())
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        report("compile_error", f"{type(error).__name__}: {error}")

    # A signal to all of a job's processes must not look like the candidate's own error.
    sys.modules["_signal"].signal(2, sys.modules["_signal"].SIG_DFL)
    sys.meta_path.append(InstalledPackages())
    sys.modules["driver"] = sys.modules["__main__"]
    program = sys.modules["__main__"] = type(sys)("__main__")
    vars(sys.modules["builtins"]).update(exit=sys.exit, quit=sys.exit)
    results = watch_unittest() if any(b"unittest" in text for text in sources.values()) else set()
    calls = []
    try:
        exec(solution, vars(program))
        results.clear()
        calls = watch_calls(vars(program))
        exec(tests, vars(program))
    except SystemExit as error:
        if not results or frames_of(error)[-1][0].f_globals["__name__"] != "unittest.main":
            report_error(error)
    except BaseException as error:
        report_error(error)

    for result in results:
        for _, trace in result.errors:
            last = trace.splitlines()[-1]
            report("memory_limit" if last == "MemoryError" else "runtime_error", last)
        for _, trace in result.failures:
            report("failed", trace[trace.rfind("\nAssertionError") + 1 :])
        if result.skipped or not result.wasSuccessful():
            report("failed", "a test was skipped, or did not fail as it should")
    if not calls:
        report("failed", "no test called the function")
    report("passed")


main()
