"""What the host does for every logger that is not synchronous."""

import re

import pytest
from plugins.loggers.watching import refuses, running, train

STEPS = [1, 2, 3, 4, 5, 6]


def unreliable(**options):
    return {"logger.unreliable": options}


def diary(trainhost, call):
    path = trainhost.path / "diary.txt"
    lines = (line.split() for line in (path.read_text() if path.exists() else "").splitlines())
    return [detail for name, detail in lines if name == call]


def assert_unharmed(run):
    assert run.status == "done"
    assert [line["step"] for line in run.metrics] == STEPS
    assert run.steps_saved == [3, 6]


def test_calls_keep_their_order_and_state_survives_a_resume(trainhost):
    train(trainhost, unreliable(), "--stop-after", 3)
    run = train(trainhost, unreliable())
    assert diary(trainhost, "report") == list(map(str, STEPS))
    assert diary(trainhost, "flush") == ["3", "6"]
    assert diary(trainhost, "finish") == ["2", "1"]
    assert "warning" not in run.stderr


def test_only_a_resume_keeps_the_id(trainhost):
    first = train(trainhost, unreliable(), "--stop-after", 3)
    train(trainhost, unreliable(), "--resume-from", first, name="branch")
    train(trainhost, unreliable())
    train(trainhost, unreliable(), "--fresh")
    original, branch, resumed, fresh = diary(trainhost, "start")
    assert original == resumed
    assert len({original, branch, fresh}) == 3


@pytest.mark.parametrize("call", ["start", "report", "flush", "finish"])
def test_a_failure_costs_one_warning(trainhost, call):
    run = train(trainhost, unreliable(fail_in=call))
    assert_unharmed(run)
    assert run.stderr.count(f"warning: the logger 'unreliable' failed in {call}: as scripted") == 1
    assert len(diary(trainhost, "report")) == (0 if call in ("start", "report") else 6)


@pytest.mark.parametrize("call", ["start", "report", "flush", "finish"])
def test_a_hang_costs_a_warning(trainhost, call):
    run = train(trainhost, unreliable(block_in=call, wait_seconds=0.2))
    assert_unharmed(run)
    assert "has not finished within logger.unreliable.wait_seconds (0.2)" in run.stderr
    assert run.stderr.count("Checkpoints do not wait for it") == (call != "finish")


def test_waiting_for_a_logger_is_no_stall(trainhost):
    stuck = unreliable(block_in="finish", wait_seconds=6)
    run = train(trainhost, stuck | {"health.stall_seconds": 4, "health.give_up_seconds": 4})
    assert run.status == "done" and "no progress" not in run.stderr


def test_a_full_queue_loses_the_oldest_and_counts_them(trainhost):
    with running(trainhost, unreliable(block_in="start", max_queued=4)) as run:
        run.until(lambda: "so it loses the oldest" in run.stderr)
        trainhost.write("unblock", "")
    logged = [line["step"] for line in run.metrics]
    seen = list(map(int, diary(trainhost, "report")))
    assert seen == sorted(seen) and seen[0] > logged[0] and seen[-4:] == logged[-4:]
    assert int(re.search(r"missed (\d+) reports", run.stderr)[1]) == len(logged) - len(seen)


def test_a_synchronous_logger_has_no_queue_to_set(trainhost):
    assert "this logger has no queue" in refuses(trainhost, {"logger.jsonl.max_queued": 5})
