import html
import re

import numpy as np
import tomllib
from plugins.loggers.watching import AWKWARD, SAMPLE, by_name, train, train_again_from_step_3
from tensorboard.backend.event_processing import plugin_event_accumulator
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html

LOGGER = {"logger.tensorboard": {}}


def read(folder):
    return EventAccumulator(str(folder), {"scalars": 0, "tensors": 0}).Reload()


def assert_holds(events, lines):
    found = {
        tag: [(event.step, event.value) for event in events.Scalars(tag)]
        for tag in events.Tags()["scalars"]
    }
    assert found == {
        name: [(step, np.float32(value)) for step, value in series]
        for name, series in by_name(lines).items()
    }


def shown(event):
    """The text that TensorBoard's page shows, which must be one block with no markup."""
    page = markdown_to_safe_html(event.tensor_proto.string_val[0])
    return html.unescape(re.fullmatch(r"<pre><code>([^<]*)</code></pre>", page)[1])


def test_a_resumed_run_reads_back_with_each_step_once(trainhost):
    run = train_again_from_step_3(trainhost, LOGGER | AWKWARD)
    events = read(run.path / "tensorboard")
    assert_holds(events, run.metrics)

    # Only the server's own reader drops repeated texts too.
    events = plugin_event_accumulator.EventAccumulator(
        str(run.path / "tensorboard"), {"tensors": 0}
    ).Reload()
    samples = events.Tensors("train/inspector/sample")
    assert [event.step for event in samples] == [1, 2, 3, 4, 5, 6]
    assert shown(samples[0]) == SAMPLE.replace("\r", "").replace("\x1b", "?") + "\ufffd\n"
    assert events.SummaryMetadata("config").plugin_data.plugin_name == "text"
    saved = (run.path / "config.toml").read_text()
    assert tomllib.loads(shown(events.Tensors("config")[-1])) == tomllib.loads(saved)


def test_it_can_replace_another_logger_on_resume(trainhost):
    train(trainhost, {"logger.board.plugin": "csv"}, "--stop-after", 3)
    run = train(trainhost, {"logger.board": {"plugin": "tensorboard", "dir": "board"}})
    assert_holds(read(trainhost.path / "board"), run.metrics[3:])


def test_a_folder_that_cannot_be_made_costs_a_warning(trainhost):
    run = train(trainhost, {"logger.tensorboard.dir": "train.txt/board"})
    assert run.status == "done"
    assert "warning: the logger 'tensorboard' failed in start: cannot write" in run.stderr
