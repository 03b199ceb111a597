"""Calls the variants of a Python function, each in a fork. The protocol is in driver.hpp."""

import json
import os
import resource
import signal
import sys
import warnings
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any, BinaryIO

CPU_SECONDS_PER_CALL = 0.5
WALL_SECONDS_PER_RUN = 20
MEMORY_BYTES = 256 << 20
LONGEST_ANSWER = 2000
FILE_NAME = "<variant>"


class OutOfSteps(BaseException):
    pass


class StepCounter:
    """A trace function that counts the lines which the variant runs."""

    def __init__(self, steps: int) -> None:
        self.left = steps

    def on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        return self.on_line if frame.f_code.co_filename == FILE_NAME else None

    def on_line(self, frame: FrameType, event: str, argument: Any) -> None:
        self.left -= 1
        if self.left < 0:
            raise OutOfSteps


# What is not plain becomes an object, which no test expects.
encode = json.JSONEncoder(allow_nan=False, default=lambda _: {}).encode


def answer_to(function: Callable[..., Any], arguments: list[Any], steps: int) -> str:
    counter = StepCounter(steps)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_CALL)
    try:
        sys.settrace(counter.on_call)
        try:
            result = function(*arguments)
        finally:
            sys.settrace(None)
        answer = encode(result)
    except (TypeError, NameError, AttributeError):
        return "ill-typed"
    except BaseException:
        return "failed"
    return answer if counter.left >= 0 and len(answer) <= LONGEST_ANSWER else "failed"


def make_calls(variant: CodeType, steps: int, calls: str, answers: int) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    signal.alarm(WALL_SECONDS_PER_RUN)
    names: dict[str, Any] = {"__name__": "variant"}
    exec(variant, names)
    for call in calls.splitlines():
        arguments, expected = call.split("\t")
        answer = answer_to(names["__entry__"], json.loads(arguments), steps)
        os.write(answers, f"{answer}\n".encode())
        if expected and answer != expected:
            return


class Driver:
    def __init__(self) -> None:
        self.variants: dict[int, CodeType] = {}
        # The functions must not read the requests, or print into the replies.
        self.requests: BinaryIO = os.fdopen(os.dup(0), "rb")
        self.replies: BinaryIO = os.fdopen(os.dup(1), "wb")
        self.nothing = os.open(os.devnull, os.O_RDWR)

    def load(self, sources: list[str]) -> bytes:
        self.variants.clear()
        errors = ""
        for index, source in enumerate(sources):
            try:
                self.variants[index] = compile(source, FILE_NAME, "exec")
            except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
                errors += f"{index} {' '.join(str(error).split())}\n"
        return errors.encode()

    def run(self, index: str, steps: str, calls: str) -> bytes:
        reading, writing = os.pipe()
        child = os.fork()
        if child == 0:
            try:
                for stream in (self.requests, self.replies):
                    os.close(stream.fileno())
                for descriptor in (0, 1, 2, 3):
                    os.dup2(self.nothing, descriptor)
                make_calls(self.variants[int(index)], int(steps), calls, writing)
                os._exit(0)
            finally:
                os._exit(1)
        os.close(writing)
        with open(reading, "rb") as pipe:
            answers = pipe.read()
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code == 0:
            return answers
        return answers + (
            b"timeout\n" if -code in (signal.SIGPROF, signal.SIGALRM) else b"failed\n"
        )

    def serve(self) -> None:
        while size := self.requests.read(4):
            kind, *fields = self.requests.read(int.from_bytes(size, "little")).decode().split("\0")
            reply = self.load(fields) if kind == "load" else self.run(*fields)
            self.replies.write(len(reply).to_bytes(4, "little") + reply)
            self.replies.flush()


warnings.simplefilter("ignore")
# Each fork would otherwise import them again.
for module in ("bisect", "heapq", "itertools", "math", "operator", "string"):
    __import__(module)
Driver().serve()
