"""Runs solution.py in a process of its own, and the tests in this one. Reports on descriptor 3.

The tests come on standard input, which the candidate's process closes before they are read. The two
exchange only plain values, so no object of the candidate's ever takes part in a comparison.

It starts once for every candidate, so it imports little that Python has not loaded already.
"""

import _io
import builtins
import marshal
import posix
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any, NoReturn

entry = sys.argv.pop()

SCALARS: "tuple[Any, ...]" = (bool, int, float, complex, str, bytes)
CONTAINERS: "dict[str, Any]" = {
    each.__name__: each for each in (list, tuple, set, frozenset, bytearray)
}
TYPES: "dict[str, Any]" = {each.__name__: each for each in (*SCALARS, *CONTAINERS.values(), dict)}
# Numbers that travel as their text, by module and name.
NUMBERS = {"Decimal": "decimal", "Fraction": "fractions"}
STUB_SECONDS = 0.02


class NotPlainError(Exception):
    """A value cannot cross between the candidate and the tests."""


def encode(value: "Any") -> "Any":
    """A scalar, or a pair of a kind and its items. A subclass travels as its plain base."""
    kind = type(value)
    if value is None or kind in SCALARS:
        return value
    for plain in SCALARS:
        if isinstance(value, plain):
            return plain(value)
    if isinstance(value, dict):
        return "dict", [encode(item) for pair in value.items() for item in pair]
    for name, plain in CONTAINERS.items():
        if isinstance(value, plain):
            return name, [encode(item) for item in value]
    if kind is type and value in TYPES.values():
        return "type", [value.__name__]
    if kind is range:
        return "range", [value.start, value.stop, value.step]
    if NUMBERS.get(kind.__name__) == kind.__module__:
        return kind.__name__, [str(value)]
    if kind.__module__ == "numpy":
        return encode(value.tolist())
    if kind.__name__ in ("deque", "dict_keys", "dict_values", "dict_items"):
        return kind.__name__, [encode(item) for item in value]
    if (kind.__module__, kind.__name__) == ("re", "Match"):
        return "match", []  # Tests ask only whether it is true.
    if hasattr(kind, "__next__"):
        return "iterator", [encode(item) for item in value]
    raise NotPlainError(f"a value of the type {kind.__name__}")


def set_in_order(items: "list[Any]") -> "set[Any]":
    """A set's order depends on how it was built, and some tests depend on that order."""
    as_literal = [set(frozenset(order)) for order in (items, items[::-1])]
    return next((each for each in [set(items), *as_literal] if list(each) == items), set(items))


def decode(encoded: "Any") -> "Any":
    """Builds nothing but the kinds that `encode` names, whatever it is given."""
    if encoded is None or type(encoded) in SCALARS:
        return encoded
    kind, parts = encoded
    items = [decode(part) for part in parts]
    if kind in NUMBERS:
        return getattr(__import__(NUMBERS[kind]), kind)(*items)
    builders: dict[str, Callable[[list[Any]], Any]] = {
        "dict": lambda items: dict(zip(items[::2], items[1::2], strict=True)),
        "range": lambda items: range(*items),
        "deque": lambda items: __import__("collections").deque(items),
        "dict_keys": lambda items: dict.fromkeys(items).keys(),
        "dict_values": lambda items: dict(enumerate(items)).values(),
        "dict_items": lambda items: dict(items).items(),
        "iterator": iter,
        "match": lambda items: __import__("re").match("", ""),
        "set": set_in_order,
        "type": lambda items: TYPES[items[0]],
    }
    return (builders.get(kind) or CONTAINERS[kind])(items)


class Channel:
    def __init__(self, reading: int, writing: int) -> None:
        self.reader = open(reading, "rb")  # noqa: SIM115
        self.writer = open(writing, "wb")  # noqa: SIM115

    def send(self, *values: "Any") -> None:
        message = marshal.dumps(encode(values))
        self.writer.write(len(message).to_bytes(4, "little") + message)
        self.writer.flush()

    def receive(self) -> "Any":
        """Raises EOFError once the other end has closed."""
        size = int.from_bytes(self.reader.read(4), "little")
        return decode(marshal.loads(self.reader.read(size)))


def frames_of(error: BaseException) -> "list[tuple[FrameType, int]]":
    frames, link = [], error.__traceback__
    while link is not None:
        frames.append((link.tb_frame, link.tb_lineno))
        link = link.tb_next
    return frames


def describe(error: BaseException) -> str:
    places = [
        f"{frame.f_code.co_filename}:{line}: "
        for frame, line in frames_of(error)
        if frame.f_code.co_filename in ("solution.py", "tests.py")
    ]
    own = f"{''.join(places[-1:])}{type(error).__name__}: {error}".rstrip(": ")
    return str(getattr(error, "description", own))


def flush_output() -> None:
    for stream in (sys.__stdout__, sys.__stderr__):
        if stream is not None and not stream.closed:
            stream.flush()


class InstalledPackages:
    """Does the slow work of `site` only when an import needs it."""

    def find_spec(self, name: str, path: "Any", target: "Any" = None) -> "Any":
        sys.meta_path.remove(self)
        import site
        from importlib.machinery import PathFinder

        site.main()
        return PathFinder.find_spec(name, path)


class StandardNames(dict[str, "Any"]):
    """The tests' built-ins. A name that the problem leaves undefined never comes from the
    candidate, who could otherwise choose the tests' tolerance or their comparison."""

    def __init__(self, give_up: "Callable[[str], NoReturn]") -> None:
        super().__init__(vars(builtins))
        self.give_up = give_up

    def __missing__(self, name: str) -> "Any":
        if name in sys.stdlib_module_names:
            return self.setdefault(name, __import__(name))
        for module in ("math", "collections"):
            # No constants: an undefined `e` or `tau` may be meant as a tolerance.
            if callable(found := getattr(__import__(module), name, None)):
                return self.setdefault(name, found)
        self.give_up(name)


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


def serve(channel: Channel) -> "NoReturn":
    """The candidate's process. As in HumanEval's harness, the solution is not `__main__`."""
    solution = sys.modules["solution"] = type(sys)("solution")

    def load() -> "Any":
        with open("solution.py", "rb") as file:
            source = file.read()
        try:
            code = compile(source, "solution.py", "exec")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            return "compile_error", f"{type(error).__name__}: {error}"
        exec(code, vars(solution))
        return ("loaded",)

    def call(arguments: "Any", keywords: "Any") -> "Any":
        result = getattr(solution, entry)(*arguments, **keywords)
        mutable = [
            each if type(each) in (list, set, dict, bytearray) else None for each in arguments
        ]
        return "returned", result, mutable

    def answer(work: "Callable[..., Any]", *request: "Any") -> None:
        try:
            reply = work(*request)
            flush_output()
            channel.send(*reply)
        except NotPlainError as error:
            channel.send("not_plain", str(error))
        except BaseException as error:
            flush_output()
            base = next(each for each in type(error).__mro__ if each.__module__ == "builtins")
            channel.send("raised", base.__name__, str(error), describe(error))

    channel.receive()  # The tests' process is out of reach from here on.
    answer(load)
    while True:
        answer(call, *channel.receive())


class Judge:
    """The tests' process."""

    def __init__(self, channel: Channel, candidate: int, token: bytes, copies_back: bool) -> None:
        self.channel, self.candidate = channel, candidate
        self.token, self.copies_back = token, copies_back
        self.has_called = False

    def report(self, verdict: str, detail: str = "") -> "NoReturn":
        try:
            flush_output()
        finally:
            posix.write(3, self.token + f" {verdict} {detail[:2000]}".encode(errors="replace"))
            posix._exit(0)

    def report_error(self, error: BaseException) -> "NoReturn":
        if isinstance(error, MemoryError):
            self.report("memory_limit", "MemoryError")
        verdict = "failed" if isinstance(error, AssertionError) else "runtime_error"
        self.report(verdict, describe(error))

    def report_not_plain(self, verdict: str, what: object) -> "NoReturn":
        self.report(verdict, f"{what} cannot pass between the candidate and the tests")

    def end_as_candidate_did(self) -> "NoReturn":
        code = posix.waitstatus_to_exitcode(posix.waitpid(self.candidate, 0)[1])
        if code < 0:
            posix.kill(posix.getpid(), -code)
        posix._exit(abs(code))

    def ask(self, *request: "Any") -> "Any":
        """Raises what the candidate raised. Nothing that it answers can make a verdict a pass."""
        try:
            self.channel.send(*request)
            kind, *reply = self.channel.receive()
        except NotPlainError as error:
            self.report_not_plain("unjudgeable", error)
        except (EOFError, BrokenPipeError):
            self.end_as_candidate_did()
        except Exception as error:
            self.report_error(error)
        if kind == "not_plain":
            self.report_not_plain("failed", reply[0])
        if kind == "compile_error":
            self.report(kind, str(reply[0]))
        if kind == "raised":
            self.raise_as_candidate_did(*reply)
        return reply

    def raise_as_candidate_did(self, name: str, message: str, description: str) -> "NoReturn":
        kind = getattr(builtins, name, None)
        # StopIteration would silently end a loop of the tests, as over map().
        if kind is StopIteration or not (isinstance(kind, type) and issubclass(kind, Exception)):
            self.report("runtime_error", str(description))
        error = kind.__new__(kind, message)
        error.description = description  # type: ignore[attr-defined]
        if kind is MemoryError:
            self.report_error(error)
        raise error

    def report_undefined(self, name: str) -> "NoReturn":
        self.report("unjudgeable", f"the tests use {name}, which the problem does not define")

    def proxy(self) -> "Callable[..., Any]":
        def call(*arguments: "Any", **keywords: "Any") -> "Any":
            self.has_called = True
            result, changed = self.ask(arguments, keywords)
            for argument, new in zip(arguments, changed, strict=True):
                if self.copies_back and type(new) is type(argument) and new != argument:
                    argument.clear()
                    (getattr(argument, "update", None) or argument.extend)(new)
            return result

        call.__name__ = entry
        return call

    def run_tests(self, head: bytes, tests: bytes) -> None:
        try:
            # The head may end with a decorator for the solution.
            head_code = compile(head + b"\ndef _(): pass\n", "head.py", "exec")
            tests_code = compile(tests, "tests.py", "exec")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            self.report("unjudgeable", f"the tests do not compile: {type(error).__name__}: {error}")
        program = sys.modules["__main__"] = type(sys)("__main__")
        names = vars(program)
        names["__builtins__"] = StandardNames(self.report_undefined)
        results = watch_unittest() if b"unittest" in head + tests else set()
        try:
            exec(head_code, names)
            self.ask()  # Waits for the solution to load.
            names[entry] = self.proxy()
            exec(tests_code, names)
        except SystemExit as error:
            if not results or frames_of(error)[-1][0].f_globals["__name__"] != "unittest.main":
                self.report_error(error)
        except BaseException as error:
            self.report_error(error)

        for result in results:
            for _, trace in result.errors:
                last = trace.splitlines()[-1]
                self.report("memory_limit" if last == "MemoryError" else "runtime_error", last)
            for _, trace in result.failures:
                self.report("failed", trace[trace.rfind("\nAssertionError") + 1 :])
            if result.skipped or not result.wasSuccessful():
                self.report("failed", "a test was skipped, or did not fail as it should")
        if not self.has_called:
            self.report("failed", "no test called the function")

    def check_counts(self, printed: str, tag: str) -> None:
        """TransCoder's harnesses print how many inputs gave the reference's output."""
        if tag not in printed:
            self.report("failed", "the tests printed no results")
        words = printed.rpartition(tag)[2].partition("\n")[0].replace(",", " ").split()
        agreeing, total = (int(word) if word.isdigit() else 0 for word in [*words, "", ""][:2])
        if agreeing != total or total == 0:
            self.report("failed", f"{agreeing} of {total} inputs agree")


def rejects_stub(head: bytes, tests: bytes, give_up: "Callable[..., NoReturn]") -> bool:
    """Whether an assertion soon fails on a wrong constant, which saves the runner a job."""
    signal = sys.modules["_signal"]
    signal.signal(signal.SIGALRM, give_up)
    sys.stdout = sys.stderr = _io.StringIO()
    names = {"__name__": "__main__", "__builtins__": StandardNames(give_up)}
    signal.setitimer(signal.ITIMER_REAL, STUB_SECONDS)
    try:
        exec(head + f"\ndef {entry}(*_, **__): return -987654\n".encode() + tests, names)
    except BaseException as error:
        return isinstance(error, AssertionError)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
    return False


def hide_this_process() -> None:
    """No other process may then trace it, or open its memory or its descriptors."""
    import _ctypes

    pr_set_dumpable = 4
    native: Any = _ctypes
    if native.call_function(native.dlsym(native.dlopen(None), "prctl"), (pr_set_dumpable, 0)) != 0:
        raise OSError("prctl failed")


def main() -> "NoReturn":
    # A signal to all of a job's processes must not look like the candidate's own error.
    sys.modules["_signal"].signal(2, sys.modules["_signal"].SIG_DFL)
    # The candidate can write to this folder, so the tests import nothing from it.
    del sys.path[0]
    sys.meta_path.append(InstalledPackages())
    sys.modules["driver"] = sys.modules["__main__"]
    vars(builtins).update(exit=sys.exit, quit=sys.exit)

    requests, replies, no_input = posix.pipe(), posix.pipe(), posix.pipe()
    posix.close(no_input[1])
    candidate = posix.fork()
    if candidate == 0:
        try:
            posix.dup2(no_input[0], 0)
            for descriptor in (3, requests[1], replies[0]):
                posix.close(descriptor)
            serve(Channel(requests[0], replies[1]))
        finally:
            posix._exit(1)

    posix.close(requests[0])
    posix.close(replies[1])
    hide_this_process()
    token, tag, copies_back, head, tests = sys.stdin.buffer.read().split(b"\0", 4)
    judge = Judge(Channel(replies[0], requests[1]), candidate, token, bool(copies_back))
    printed = _io.StringIO()
    if tag:
        sys.stdout = printed
    judge.run_tests(head, tests)
    if tag:
        judge.check_counts(printed.getvalue(), tag.decode())
    elif rejects_stub(head, tests, give_up=lambda *_: judge.report("passed")):
        judge.report("passed", "rejects_stub")
    judge.report("passed")


main()
