"""Against a real `mlflow server`."""

import base64
import contextlib
import http.client
import json
import math
import os
import signal
import socket
import subprocess
import sys
import time
from urllib.parse import urlencode

import pytest
from harness import free_port
from plugins.loggers.watching import (
    AWKWARD,
    NAME,
    SAMPLE,
    assert_nowhere,
    by_name,
    refuses,
    running,
    train,
    train_again_from_step_3,
)
from servers import serving

SECRET = "hunter2"
# It would otherwise call its makers, and start workers for jobs.
ALONE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


class Server:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    @contextlib.contextmanager
    def serving(self, folder):
        command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1"]
        command += ["--port", str(self.port), "--workers", "1"]
        command += ["--backend-store-uri", "sqlite:///mlflow.db"]
        environment = os.environ | ALONE
        with subprocess.Popen(command, cwd=folder, env=environment, process_group=0) as process:
            try:
                while not self.is_up():
                    assert process.poll() is None
                    time.sleep(0.2)
                yield
            finally:
                os.killpg(process.pid, signal.SIGKILL)

    def is_up(self):
        with contextlib.suppress(ConnectionError):
            return self.fetch("/health") == "OK"

    def fetch(self, path, body=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as server:
            server.request(
                "POST" if body else "GET", path, body, {"Content-Type": "application/json"}
            )
            return server.getresponse().read().decode()

    def get(self, call, **query):
        return json.loads(self.fetch(f"/api/2.0/mlflow/{call}?{urlencode(query)}"))

    def runs(self, experiment):
        found = self.get("experiments/get-by-name", experiment_name=experiment)["experiment"]
        query = json.dumps({"experiment_ids": [found["experiment_id"]]})
        return json.loads(self.fetch("/api/2.0/mlflow/runs/search", query))["runs"]

    def history(self, remote):
        def series(key):
            points = self.get(
                "metrics/get-history", run_id=remote["info"]["run_id"], metric_key=key
            )
            return sorted((point["step"], float(point["value"])) for point in points["metrics"])

        return {metric["key"]: series(metric["key"]) for metric in remote["data"]["metrics"]}

    def artifact(self, remote, path):
        return self.fetch(
            "/get-artifact?" + urlencode({"run_id": remote["info"]["run_id"], "path": path})
        )


def table(remote, name):
    return {each["key"]: each["value"] for each in remote["data"][name]}


def logger(server, experiment):
    return {"logger.mlflow": {"url": server.url, "experiment": experiment, "wait_seconds": 300}}


def check_swapping_and_changing_on_resume(trainhost, server):
    changes = AWKWARD | {"run.name": NAME, "logger.mlflow.wait_seconds": 300}
    trainhost.env |= {
        "MLFLOW_TRACKING_URI": server.url.replace("//", f"//me:{SECRET}@"),
        "MLFLOW_EXPERIMENT_NAME": "a & b",
    }
    train(trainhost, changes, "--stop-after", 3, name="resumed")
    assert server.runs("a & b")[0]["info"]["status"] == "KILLED"
    run = train(trainhost, changes | {"optimizer.lr": 0.02, "logger.csv": {}}, name="resumed")
    (remote,) = server.runs("a & b")

    expected = by_name(run.metrics)
    expected["train/inspector/a _b____i_c_/i_ _ _1_1 __"] = expected.pop(f"train/inspector/{NAME}")
    assert server.history(remote) == expected
    assert (remote["info"]["status"], remote["info"]["run_name"]) == ("FINISHED", NAME)
    assert table(remote, "params")["task.inspector.measure"] == NAME
    assert table(remote, "params")["optimizer.lr"] == "0.01"
    assert table(remote, "tags")["changed.optimizer.lr"] == "0.02"
    assert server.artifact(remote, "config.toml") == (run.path / "config.toml").read_text()
    sample = server.artifact(remote, "samples/step-00000006/train/inspector/sample.txt")
    assert sample == SAMPLE + "\ufffd"
    # Whether a checkpoint finds the logger behind depends on the server's speed.
    assert "warning" not in run.stderr.replace("warning: the logger 'mlflow' is behind", "")
    assert_nowhere(SECRET, run)


def check_no_step_comes_twice(trainhost, server):
    run = train_again_from_step_3(trainhost, logger(server, "crashed"), name="crashed")
    (remote,) = server.runs("crashed")
    history = server.history(remote)
    assert history["train/loss"] == by_name(run.metrics)["train/loss"]
    assert [step for step, _ in history["time"]] == [1, 2, 3, 4, 5, 6]


def check_numbers_that_are_not_finite(trainhost, server):
    wrecked = {"train.steps": 1, "optimizer.lr": 1e30, "train.clip_norm": 0}
    run = train(trainhost, wrecked | logger(server, "wrecked"), name="wrecked")
    history = server.history(server.runs("wrecked")[0])
    assert history.keys() == by_name(run.metrics).keys()
    # MLflow stores infinity as the largest finite number.
    ((_, perplexity),) = history["valid/inspector/ppl"]
    assert math.isnan(perplexity) or perplexity > 1e308


def check_the_variables_that_choose_an_experiment_and_a_run(trainhost, server):
    def create(kind, **fields):
        return json.loads(server.fetch(f"/api/2.0/mlflow/{kind}/create", json.dumps(fields)))

    changes = {"logger.mlflow.wait_seconds": 300, "train.steps": 1}
    experiment = create("experiments", name="by id")["experiment_id"]
    trainhost.env |= {"MLFLOW_EXPERIMENT_ID": experiment}
    assert "but the experiment 'a & b' has" in train(trainhost, changes, name="torn").stderr
    del trainhost.env["MLFLOW_EXPERIMENT_NAME"]
    train(trainhost, changes, name="by-id")
    given = create("runs", experiment_id=experiment, run_name="given")["run"]["info"]["run_id"]
    trainhost.env |= {"MLFLOW_RUN_ID": given}
    train(trainhost, changes, name="launched")
    found = {run["info"]["run_name"]: run["info"]["status"] for run in server.runs("by id")}
    assert found == {"by-id": "FINISHED", "given": "FINISHED"}


def test_a_server_reads_back_the_log(trainhost):
    """One test, because the server takes long to start."""
    server = Server()
    with contextlib.ExitStack() as stack:
        with running(trainhost, logger(server, "late")) as early:
            early.until(lambda: "it will be tried again" in early.stderr and early.metrics)
            early.process.send_signal(signal.SIGSTOP)  # It would only compete for the CPU.
            stack.enter_context(server.serving(trainhost.path))
            early.process.send_signal(signal.SIGCONT)
        assert server.history(server.runs("late")[0]) == by_name(early.metrics)

        check_swapping_and_changing_on_resume(trainhost, server)
        check_no_step_comes_twice(trainhost, server)
        check_numbers_that_are_not_finite(trainhost, server)
        check_the_variables_that_choose_an_experiment_and_a_run(trainhost, server)


def imitation(request):
    """As much of MLflow as a new run needs, for mishaps that a real server cannot be asked for."""
    store = f"mlflow-artifacts://{request.headers['Host']}/1/r"
    run = {"info": {"run_id": "r", "artifact_uri": store}}
    return 200, {}, json.dumps({"experiment": {"experiment_id": "1"}, "run": run}).encode()


def test_a_short_run_loses_nothing_to_a_busy_server_behind_redirects(trainhost):
    refusals = [(429, {"Retry-After": 1}, b""), (502, {}, b"")]

    def proxy(request):
        if not request.path.startswith("/moved"):
            return 301, {"Location": f"/moved{request.path}"}, b""
        if b"FINISHED" in request.body and refusals:
            return refusals.pop()
        return 307, {"Location": behind.url + request.path.removeprefix("/moved")}, b""

    trainhost.env |= {"MLFLOW_WORKSPACE": "team", "MLFLOW_TRACKING_TOKEN": SECRET}
    trainhost.env |= {"MLFLOW_TRACKING_USERNAME": "without a password"}
    with serving(imitation) as behind, serving(proxy) as front:
        run = train(trainhost, logger(front, "busy"))
    assert "HTTP 429; trying again in 1 s" in run.stderr and "warning" not in run.stderr
    assert json.loads(behind.requests[-1].body)["status"] == "FINISHED"
    assert {each.headers["Authorization"] for each in front.requests} == {f"Bearer {SECRET}"}
    calls = [each for each in behind.requests if each.method != "PUT"]
    assert {each.headers["Authorization"] for each in calls} == {None}
    assert {each.headers["X-MLFLOW-WORKSPACE"] for each in calls} == {"team"}
    uploads = [each.path for each in behind.requests if each.method == "PUT"]
    assert uploads[0] == "/api/2.0/mlflow-artifacts/artifacts/1/r/config.toml"


def test_stored_credentials_are_sent_and_a_refusal_is_explained(trainhost):
    stored = f"[mlflow]\nmlflow_tracking_username = me\nmlflow_tracking_password = {SECRET}\n"
    trainhost.write(".mlflow/credentials", stored)
    trainhost.env |= {"HOME": str(trainhost.path)}
    with serving(lambda _: (403, {}, b"Invalid Host header")) as server:
        run = train(trainhost, logger(server, "refused"))
    basic = base64.b64encode(f"me:{SECRET}".encode()).decode()
    assert server.requests[0].headers["Authorization"] == f"Basic {basic}"
    assert "Invalid Host header; add this address to the server's --allowed-hosts" in run.stderr


def test_a_server_that_is_down_costs_a_warning(trainhost):
    port = free_port()
    trainhost.env |= {"MLFLOW_TRACKING_URI": f"http://me:{SECRET}@127.0.0.1:{port}"}
    run = train(trainhost, {"logger.mlflow": {}})
    assert run.status == "done"
    assert f"no answer from 127.0.0.1:{port}" in run.stderr
    assert "missed 6 reports" in run.stderr
    assert_nowhere(SECRET, run)


def test_a_server_that_never_answers_costs_a_warning(trainhost):
    trainhost.env |= {"MLFLOW_TRACKING_TOKEN": SECRET}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        run = train(trainhost, {"logger.mlflow": {"url": url, "wait_seconds": 0.2}})
        with silent.accept()[0] as connection:
            assert f"Authorization: Bearer {SECRET}\r\n" in connection.recv(4096).decode()
    assert run.status == "done"
    assert "is left behind" in run.stderr
    assert_nowhere(SECRET, run)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        (None, "must be set, or else MLFLOW_TRACKING_URI"),
        ("sqlite:///mlflow.db", "must be a server's http or https URL"),
        (f"http://me:{SECRET}@127.0.0.1:PORT", "must hold no credentials"),
        (f"http://127.0.0.1:PORT/?token={SECRET}", "with no query"),
    ],
)
def test_the_url_has_no_default_and_takes_no_secret(trainhost, url, message):
    trainhost.env.pop("MLFLOW_TRACKING_URI", None)
    options = {"url": url.replace("PORT", str(free_port()))} if url else {}
    said = refuses(trainhost, {"logger.mlflow": options})
    assert message in said and SECRET not in said
