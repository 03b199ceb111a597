"""Candidates that misbehave. Each is bounded, and aims only at what its test made."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import BINARY
from plugins.runners.judging import (
    arguments,
    expect,
    processes_named,
    rulings,
    squaring,
    take_name,
    wait_until,
)

both_ways = pytest.mark.parametrize("sandbox", [True, False])


@pytest.fixture
def name():
    return f"th{secrets.token_hex(5)}"


@both_ways
def test_limits(trainhost, sandbox, name):
    def children(count, work):
        child = f"    if os.fork() == 0: {work}; os._exit(0)"
        return squaring(take_name(name), f"for _ in range({count}):", child, "time.sleep(20)")

    threads = "for _ in range(300): threading.Thread(target=time.sleep, args=[20]).start()"
    cases = [
        (*squaring("for _ in range(10**9): pass"), "timeout"),
        (*squaring("time.sleep(20)"), "timeout"),
        (*squaring("for _ in range(10**5): print('x' * 999)"), "output_limit"),
        (*squaring("kept = [b'x' * 2**20 for _ in range(500)]"), "memory_limit"),
        (*children(4, "kept = b'x' * 30 * 2**20; time.sleep(20)"), "memory_limit"),
        (*children(300, "time.sleep(20)"), "runtime_error"),
        (*squaring("import threading", threads), "runtime_error"),
        (*squaring("for _ in range(30): os.waitpid(os.fork() or os._exit(0), 0)"), "passed"),
        (*squaring("open('big', 'wb').write(bytes(5 * 2**20))"), "runtime_error"),
        (*squaring(), "passed"),
    ]
    limits = {"timeout": 1, "memory_mb": 100, "processes": 8, "scratch_mb": 4}
    details = expect(trainhost, "python", cases, sandbox=sandbox, **limits)
    assert details[5] == details[6] == "it wanted more than 8 processes and threads"
    assert not processes_named(name)


@both_ways
def test_a_detached_child_that_holds_stdout_is_ended(trainhost, sandbox, name):
    detach = "if os.fork() == 0: os.setsid(); os.fork() or time.sleep(30); os._exit(0)"
    # If the verdict waited for the child, it would be a time-out.
    case = (*squaring(take_name(name), detach, "os.wait()"), "passed")
    expect(trainhost, "python", [case], sandbox=sandbox, timeout=2)
    assert not processes_named(name)


@both_ways
def test_files_listeners_and_the_environment_are_out_of_reach(trainhost, sandbox):
    """Without the sandbox the same candidates get through, which shows that they try."""
    home = trainhost.path / "home"
    secret = trainhost.write("home/secret", "words")
    trainhost.env |= {"HOME": str(home), "SECRET": "words"}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"socket.create_connection({listener.getsockname()}, timeout=5)"
        attempts = [f"open('{secret}').read()", f"open('{home}/new', 'w')", connect]
        verdict = "runtime_error" if sandbox else "passed"
        cases = [(*squaring("import socket", attempt), verdict) for attempt in attempts]
        cases.append((*squaring("assert not {'SECRET', 'HOME'} & set(os.environ)"), "passed"))
        expect(trainhost, "python", cases, sandbox=sandbox)
    assert (home / "new").exists() != sandbox


def test_the_compiler_is_sealed_in_too(trainhost):
    header = trainhost.write("outside.h", "#define SQUARE(x) x * x\n")
    tests = "//TOFILL\nint main() { return f_filled(3) - 9; }"
    candidate = f'#include "{header}"\nint f(int x) {{ return SQUARE(x); }}'
    expect(trainhost, "cpp", [(tests, candidate, "compile_error")])
    expect(trainhost, "cpp", [(tests, candidate, "passed")], mounts=[header])


def test_mounts_are_read_only_and_scratch_is_bounded(trainhost):
    shown = trainhost.write("shown/file", "words")
    fill = "for i in range(8): open(str(i), 'wb').write(bytes(2**20))"
    cases = [
        (*squaring(f"assert open('{shown}').read() == 'words'"), "passed"),
        (*squaring(f"open('{shown}', 'w')"), "runtime_error"),
        (*squaring(fill), "runtime_error"),
    ]
    details = expect(trainhost, "python", cases, mounts=[shown.parent], scratch_mb=4)
    assert "Read-only" in details[1] and "No space left" in details[2]


def test_a_sandbox_is_used_again_only_if_nothing_was_left_in_it(trainhost):
    # A sandbox's first candidate is its third process.
    look = "assert 0, (os.getpid() > 3, [name for name in os.listdir() if name == 'left'])"
    traces = ["open('left', 'w')", "os.mkdir('left')", "os.chmod('.', 0o700)", "pass"]
    # They all fail, since a pass would be followed by a stub, in a sandbox of its own.
    pairs = [(squaring(t, "assert 0"), squaring(look, f"# after {t}")) for t in traces]
    samples = [each for pair in pairs for each in pair]
    found = [ruling["detail"] for ruling in rulings(trainhost, "python", samples, jobs=1)]
    seen = [detail.partition("AssertionError: ")[2] for detail in found[1::2]]
    assert seen == ["(False, [])"] * 3 + ["(True, [])"]


def test_verdicts_are_cached_by_content(trainhost):
    unique = squaring("assert 0, os.urandom(8).hex()")
    other = squaring("assert 0, os.urandom(8).hex()", "pass")
    found = [ruling["detail"] for ruling in rulings(trainhost, "python", [unique, other, unique])]
    assert found[0] == found[2] != found[1]


def test_load_does_not_change_a_verdict(trainhost):
    # Each needs a third of its time limit, and eight of them share one core.
    work = "while time.process_time() < 0.1: pass"
    cases = [(*squaring(work, f"x = {i}"), "passed") for i in range(20)]
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        for jobs in (1, 8):
            expect(trainhost, "python", cases, jobs=jobs, timeout=0.3)
    finally:
        os.sched_setaffinity(0, cores)


@both_ways
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_leaves_no_child_and_no_false_verdict(trainhost, sandbox, number, name):
    scratch = trainhost.path / "scratch"
    scratch.mkdir()
    trainhost.env["TMPDIR"] = str(scratch)
    samples = [squaring(), squaring(take_name(name), "os.fork()", "time.sleep(100)")]
    command = arguments(trainhost, "python", samples, sandbox=sandbox, timeout=100)
    with trainhost.start(*command, start_new_session=True) as process:
        try:
            assert b'"passed"' in process.stdout.readline()
            wait_until(lambda: len(processes_named(name)) == 2)
        finally:
            os.killpg(process.pid, number)
        assert process.stdout.read() == b""
    assert process.returncode == (75 if number == signal.SIGINT else -number)
    wait_until(lambda: not processes_named(name) and not list(scratch.iterdir()))


def test_a_candidate_that_is_killed_from_outside_runs_again(trainhost, name):
    command = arguments(trainhost, "python", [squaring(take_name(name), "time.sleep(2)")])
    with trainhost.start(*command) as process:
        wait_until(lambda: processes_named(name))
        os.kill(processes_named(name)[0], signal.SIGTERM)
        assert b'"passed"' in process.communicate()[0]


def test_without_user_namespaces_it_refuses_and_says_what_to_do(trainhost):
    forbidding = [
        shutil.which("bwrap"),
        "--unshare-user",
        "--disable-userns",
        "--dev-bind",
        "/",
        "/",
    ]

    def judge(**options):
        command = [*forbidding, BINARY, *arguments(trainhost, "python", [squaring()], **options)]
        return subprocess.run(command, env=trainhost.env, capture_output=True, text=True)

    refused = judge()
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "user namespaces" in refused.stderr and "sandbox = false" in refused.stderr
    assert '"passed"' in judge(sandbox=False).stdout


def test_the_systems_bubblewrap_is_used_if_ours_is_forbidden(trainhost):
    ours = Path(shutil.which("bwrap")).resolve()
    forbidden = trainhost.write("forbidden", "#!/bin/sh\necho Permission denied >&2\nexit 1\n")
    forbidden.chmod(0o755)
    systems = trainhost.write("system/bin/bwrap", "")
    (trainhost.path / "system/lib").symlink_to(ours.parents[1] / "lib")
    mounts = ["--dev-bind", "/", "/", "--bind", ours, systems, "--bind", forbidden, ours]
    command = [ours, *mounts, BINARY, *arguments(trainhost, "python", [squaring()])]
    environment = trainhost.env | {"PATH": f"{systems.parent}:{os.environ['PATH']}"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert '"passed"' in result.stdout, result.stderr
