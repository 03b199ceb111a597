import contextlib
import ctypes
import os

import pytest
from harness import BUILD, free_port
from plugins.loggers.watching import NAME, refuses, running, train
from prometheus_client import CollectorRegistry, Gauge, start_http_server

OFTEN = {"every_seconds": 0.05}


def numbers_of(monitor, line):
    prefix = f"monitor/{monitor}/"
    return {name[len(prefix) :]: value for name, value in line.items() if name.startswith(prefix)}


def test_system_agrees_with_the_kernel(trainhost):
    with running(trainhost, {"monitor.system": OFTEN}) as run:
        found = numbers_of("system", run.line_with("monitor/system/cpu_utilization"))
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert found["memory_total_bytes"] == total > found["memory_available_bytes"]
    assert 1e7 < found["process_memory_bytes"] <= found["process_peak_memory_bytes"] < total
    assert 0 < found["cpu_utilization"] <= 1
    assert 0 <= found["process_cores"] < found["process_threads"]
    assert "warning" not in run.stderr


def test_monitors_may_change_on_resume(trainhost):
    train(trainhost, {"monitor.system": OFTEN}, "--stop-after", 3)
    run = train(trainhost, {"monitor.system.every_seconds": 60})
    assert "changed monitor.system.every_seconds: 0.05 -> 60.0" in run.stderr


def test_one_that_fails_is_sampled_again_and_seldom_named(trainhost):
    with running(trainhost, {"monitor.unreliable": {"fault": "fail"} | OFTEN}) as run:
        run.until(lambda: "10th failure" in run.stderr)
    assert run.last("monitor/unreliable/samples") >= 9
    assert run.stderr.count("the monitor 'unreliable' failed in sample: as scripted") <= 3


def test_one_that_hangs_is_named_and_its_old_numbers_go(trainhost):
    changes = {"monitor.unreliable": {"fault": "hang"} | OFTEN, "monitor.system": OFTEN}
    with running(trainhost, changes) as run:
        run.until(lambda: "the monitor 'unreliable' has not returned" in run.stderr)
    assert set(run.series("monitor/unreliable/samples").values()) == {1}
    assert not numbers_of("unreliable", run.metrics[-1])
    assert numbers_of("system", run.metrics[-1])
    assert run.stderr.count("has not returned") == 1


def test_nvml_measures_a_gpu_or_names_the_missing_driver(trainhost):
    try:
        has_driver = ctypes.CDLL("libnvidia-ml.so.1").nvmlInit_v2() == 0
    except OSError:
        has_driver = False
    if not has_driver:
        message = refuses(trainhost, {"monitor.nvml": {}})
        assert "needs NVIDIA's driver" in message and "monitor.nvml.enabled = false" in message
        return
    with running(trainhost, {"monitor.nvml": OFTEN}) as run:
        found = numbers_of("nvml", run.line_with("monitor/nvml/gpu0/memory_total_bytes"))
    assert 0 <= found["gpu0/memory_used_bytes"] < found["gpu0/memory_total_bytes"]


def test_nvml_loses_only_the_numbers_that_it_may_not_read(trainhost):
    trainhost.env["LD_LIBRARY_PATH"] = str(BUILD / "tests/nvml")
    with running(trainhost, {"monitor.nvml": OFTEN}) as run:
        found = numbers_of("nvml", run.line_with("monitor/nvml/gpu1/celsius"))
    expected = {"celsius": 61, "watts": 250.5, "utilization": 0.9, "memory_utilization": 0.4}
    assert found == {f"gpu1/{name}": value for name, value in expected.items()}
    assert "warning" not in run.stderr


@pytest.fixture
def exporter():
    registry = CollectorRegistry()
    heat = Gauge("DCGM_FI_heat", "", ["gpu"], registry=registry)
    heat.labels("0").set(61.5)
    heat.labels(NAME + "} 7").set(1e21)
    Gauge("node_limit", "", registry=registry).set(float("inf"))
    Gauge("unwanted", "", registry=registry).set(1)
    server, _ = start_http_server(0, "127.0.0.1", registry)
    with contextlib.closing(server.socket):
        yield f"127.0.0.1:{server.server_port}/metrics"
        server.shutdown()


def test_openmetrics_keeps_the_series_with_a_prefix(trainhost, exporter):
    options = {"endpoints": f"http://{exporter}", "prefixes": ["DCGM_FI_", "node_"]}
    with running(trainhost, {"monitor.openmetrics": options}) as run:
        line = run.line_with("monitor/openmetrics/node_limit")
    assert numbers_of("openmetrics", line) == {
        'DCGM_FI_heat{gpu="0"}': 61.5,
        r'DCGM_FI_heat{gpu="a \"b\",\n<i>c</i> \\ =1+1 é} 7"}': 1e21,
        "node_limit": None,
    }


def test_an_endpoint_that_is_down_does_not_hide_another(trainhost, exporter):
    down = f"127.0.0.1:{free_port()}"
    options = {"endpoints": [f"http://{down}", f"http://{exporter}"], "max_series": 1}
    with running(trainhost, {"monitor.openmetrics": options}) as run:
        line = run.line_with(f'monitor/openmetrics/{exporter}/DCGM_FI_heat{{gpu="0"}}')
    assert len(numbers_of("openmetrics", line)) == 1
    assert f"no answer from {down}" in run.stderr
    assert "has 4 series, and only the first 1 are kept" in run.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "endpoints must be set"),
        ({"endpoints": []}, "must list a URL"),
        ({"endpoints": "metrics.txt"}, "must be URLs of http or https"),
        ({"endpoints": "http://me:hunter2@127.0.0.1:{port}"}, "must hold no credentials"),
    ],
)
def test_openmetrics_has_no_default_and_takes_no_secret(trainhost, options, message):
    if isinstance(options.get("endpoints"), str):
        options = {"endpoints": options["endpoints"].format(port=free_port())}
    said = refuses(trainhost, {"monitor.openmetrics": options})
    assert message in said and "hunter2" not in said
