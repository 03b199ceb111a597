"""Runs each program of Catch2 tests, so that one command gives one verdict."""

import subprocess

import pytest
from harness import BUILD

PROGRAMS = sorted((BUILD / "tests/unit").glob("*"))


def test_the_programs_are_built():
    assert PROGRAMS


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.name)
def test_catch2(program, trainhost):
    result = subprocess.run(
        [program, "--warn", "NoAssertions"],
        cwd=trainhost.path,
        env=trainhost.env,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert result.returncode == 0, result.stdout + result.stderr
