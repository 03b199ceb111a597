"""What a released version stored opens whole. Never rewrite a folder in `formats`: add one."""

import json
import shutil
from pathlib import Path

import pytest
from harness import Run
from tiny import CONFIG, largest_difference

FORMATS = Path(__file__).parent / "formats"


@pytest.mark.parametrize("stored", sorted(FORMATS.iterdir()), ids=lambda path: path.name)
def test_a_stored_run_resumes_to_the_end_that_it_had_then(trainhost, stored):
    """`stopped` and `whole` are runs of exp.toml, the first with `--stop-after 3`."""
    folder = shutil.copytree(stored, trainhost.path / "copy")
    whole = Run(folder / "whole")
    scores = json.loads(
        trainhost("eval", whole, "--set", f"data.lines.train={folder}/text.txt").stdout
    )
    assert scores["valid/clm/loss"] == pytest.approx(whole.last("valid/clm/loss"), abs=1e-5)

    resumed = trainhost.train(folder / "exp.toml", {"run.dir": folder / "stopped"})
    assert "resuming" in resumed.stderr and "warning" not in resumed.stderr
    resumed = Run(folder / "stopped")
    # Another processor rounds otherwise.
    assert resumed.series("train/loss") == pytest.approx(whole.series("train/loss"), abs=1e-5)
    for stem in ("model", "average", "optimizer"):
        assert largest_difference(resumed.weights(stem=stem), whole.weights(stem=stem)) < 1e-4


def test_todays_format_is_among_them(trainhost):
    checkpoint = trainhost.train(CONFIG, {"train.steps": 1}).checkpoint()
    assert (
        FORMATS / str(json.loads((checkpoint / "manifest.json").read_text())["format"])
    ).is_dir()
