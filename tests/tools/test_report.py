"""The page, as an HTML parser reads it."""

import json
from html.parser import HTMLParser

import numpy as np
import pytest
from tiny import CONFIG, write_corpus

HOSTILE = """<script>alert(1)</script>"'&amp;</pre><img src=x onerror=alert(1)>"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes = set(), set()
        self.curves, self.rows, self.samples = {}, {}, []
        self.tag = self.section = self.metric = None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tag = tag
        self.tags.add(tag)
        self.attributes |= attributes.keys()
        if tag == "svg":
            self.metric = attributes["aria-label"]
        elif tag == "polyline":
            points = [point.split(",") for point in attributes["points"].split()]
            self.curves.setdefault(self.metric, []).append(np.array(points, dtype=float))
        elif tag == "tr":
            self.rows.setdefault(self.section, []).append([])

    def handle_endtag(self, tag):
        self.tag = None

    def handle_data(self, data):
        if self.tag == "summary":
            self.section = data
        elif self.tag == "td":
            self.rows[self.section][-1].append(data)
        elif self.tag == "pre":
            self.samples.append(data.removeprefix("\n"))

    def table(self, section):
        return {row[0]: row[1:] for row in self.rows[section] if row}


@pytest.fixture
def run(trainhost):
    write_corpus(trainhost)
    return trainhost.train(CONFIG, {"eval.every": 5})


def test_it_draws_the_runs_and_lists_only_the_settings_that_differ(trainhost, run):
    other = trainhost.train(CONFIG, {"eval.every": 5, "optimizer.lr": 0.003}, name="other")
    trainhost("report", run, other)
    page = Page((trainhost.path / "report.html").read_text())

    assert page.table("Settings that differ") == {"optimizer.lr": ["0.01", "0.003"]}
    assert page.table("All settings")["model.width"] == ["16", "16"]
    assert page.table(None)["status"] == ["done", "done"]
    assert "training" in page.table("Time by cause")
    assert {"valid/clm/loss", "valid/clm/ppl", "speed/tokens_per_sec"} <= page.curves.keys()
    # Both curves are one linear map of the logged values, with lower losses lower down.
    losses = [loss for each in (run, other) for loss in each.series("train/loss").values()]
    heights = np.concatenate(page.curves["train/loss"])[:, 1]
    assert np.corrcoef(losses, heights)[0, 1] < -0.9999


def test_a_tasks_loss_is_drawn_only_if_it_differs_from_the_total(trainhost, run):
    alone = Page(trainhost("report", run, "--output", "-").stdout)
    assert "train/loss" in alone.curves and "train/clm/loss" not in alone.curves
    weighted = trainhost.train(CONFIG, {"task.clm.weight": 0.5}, name="weighted")
    both = Page(trainhost("report", run, weighted, "--output", "-").stdout)
    assert len(both.curves["train/loss"]) == len(both.curves["train/clm/loss"]) == 2


def test_users_text_stays_text_and_nothing_is_fetched(trainhost, run):
    folder = run.path.rename(run.path.with_name("<i onload=x>"))
    sample = {"step": 10, "name": HOSTILE, "text": HOSTILE}
    (folder / "samples.jsonl").write_text(json.dumps(sample) + "\n")
    (folder / "metrics.jsonl").write_text(json.dumps({"step": 1, HOSTILE: 2}) + "\n")
    page = Page(trainhost("report", folder, "--output", "-").stdout)
    assert page.samples == [HOSTILE]
    assert page.curves.keys() == {HOSTILE}
    assert not page.tags & {"script", "img", "i", "link"}
    assert not page.attributes & {"src", "href", "onload", "onerror"}


def test_a_long_log_that_was_cut_off_gives_a_small_page(trainhost, run):
    lines = (json.dumps({"step": step, "train/loss": 1 / step}) for step in range(1, 100_000))
    (run.path / "metrics.jsonl").write_text("\n".join(lines) + '\n{"step":100000,"tra')
    result = trainhost("report", run, "--output", "-")
    assert "cannot be read: 1" in result.stderr
    assert 200 < len(Page(result.stdout).curves["train/loss"][0]) <= 300


def test_a_folder_without_a_run_is_named(trainhost, run):
    assert "no run in nowhere" in trainhost("report", run, "nowhere", code=2).stderr
    assert not (trainhost.path / "report.html").exists()
    trainhost("report", run, "--output", run.path / "metrics.jsonl", code=2)
    assert run.metrics
