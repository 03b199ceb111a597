import contextlib
import http.client
import re
import socket

import pytest
from plugins.loggers.watching import NAME, refuses, running
from prometheus_client.parser import text_string_to_metric_families


def port_of(run):
    served = r"serving http://127\.0\.0\.1:(\d+)/metrics"
    return int(run.until(lambda: re.search(served, run.stderr))[1])


def get(port, path="/metrics"):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=300)) as server:
        server.request("GET", path)
        response = server.getresponse()
        return response.status, response.read().decode()


def scrape(port):
    """By family, once a step has been logged."""
    families = {each.name: each.samples for each in text_string_to_metric_families(get(port)[1])}
    return "trainhost_step" in families and families


def test_the_page_holds_a_line_of_the_log(trainhost):
    with running(trainhost, {"logger.prometheus.port": 0, "run.name": NAME}) as run:
        port = port_of(run)
        with socket.create_connection(("127.0.0.1", port)):  # A client that never asks.
            page = run.until(lambda: scrape(port))
        assert get(port, "/")[0] == 404
    (line,) = (line for line in run.metrics if line["step"] == page["trainhost_step"][0].value)
    found = {sample.labels["name"]: sample.value for sample in page["trainhost_metric"]}
    assert found | {"step": line["step"], "time": page["trainhost_time_seconds"][0].value} == line
    assert {sample.labels["run"] for samples in page.values() for sample in samples} == {NAME}


@pytest.mark.parametrize("offers_to_share", [False, True])
def test_a_port_that_is_taken_is_tried_until_it_is_free(trainhost, offers_to_share):
    with socket.create_server(("127.0.0.1", 0), reuse_port=offers_to_share) as other:
        port = other.getsockname()[1]
        with running(trainhost, {"logger.prometheus.port": port}) as run:
            run.until(lambda: f"port {port}: Address already in use" in run.stderr)
            other.close()
            assert port_of(run) == port
            run.until(lambda: scrape(port))


def test_an_address_must_be_numeric(trainhost):
    assert "must be an IP address" in refuses(trainhost, {"logger.prometheus.address": "localhost"})
