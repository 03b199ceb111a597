"""Greedy and beam search, against transformers and CTranslate2.

All get the same batches of text, and give text back. Loading and a first batch are not timed.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass, field
from functools import partial
from itertools import batched
from pathlib import Path

from rounds import alternate, print_speedup
from running import (
    BINARY,
    DATA,
    ROOT,
    corpus,
    execute,
    hub_model,
    run_script,
    set_flags,
    time_generate,
)
from training import run_command

FOLDER = DATA / "bench-decoding"


@dataclass(frozen=True)
class Job:
    model: Path
    # A config or a run, for trainhost generate.
    experiment: Path
    batches: list[tuple[str, ...]]
    max_tokens: int


@dataclass(frozen=True)
class Decoded:
    seconds: float
    texts: list[str] = field(repr=False)


def marian_job(threads: int) -> Job:
    """An untrained model would never end a sentence, so one is trained, once."""
    test = corpus("multi30k-tok") / "test_2016_flickr.lc.norm.tok.en"
    run, model = FOLDER / "run", FOLDER / "marian"
    if not model.exists():
        print("Training the translator, which takes a few minutes", file=sys.stderr)
        settings = {"model.preset": "marian", "train.steps": 600, "schedule.warmup": 200}
        execute(*run_command("mt", str(FOLDER), threads), *set_flags(settings))
        execute(BINARY, "export", run, model)
    sentences = sorted(test.read_text().splitlines(), key=len)
    return Job(model, run, list(batched(sentences, 64, strict=False)), 64)


def distilgpt2_job() -> Job:
    model = hub_model("distilbert/distilgpt2")
    text = corpus("multi30k-tok") / "test_2016_flickr.lc.norm.tok.en"
    config = ROOT / "configs/bench/distilgpt2.toml"
    # Prompts of one length spare the peers any padding.
    ids = map(json.loads, execute(BINARY, "tokenize", config, stdin=text)[0].splitlines())
    with tempfile.NamedTemporaryFile("w") as cut:
        print(*[row[:12] for row in ids if len(row) > 14][:32], sep="\n", file=cut, flush=True)
        prompts, _ = execute(BINARY, "tokenize", config, "--decode", stdin=Path(cut.name))
    return Job(model, config, list(batched(prompts.splitlines(), 16, strict=True)), 32)


def time_trainhost(job: Job, beam: int, threads: int, *more: str) -> Decoded:
    flags = f"--beam={beam}", f"--max-tokens={job.max_tokens}", f"--set=run.threads={threads}"
    work = job.experiment, job.batches[0], job.batches
    seconds, answers = time_generate(BINARY, *work, *flags, *more)
    return Decoded(seconds, [each["text"] for each in answers])


def time_peer(peer: str, job: Job, beam: int, threads: int) -> Decoded:
    converted = FOLDER / f"ctranslate2-{job.model.name}"
    flags = f"--beam={beam}", f"--max-tokens={job.max_tokens}", f"--threads={threads}"
    with tempfile.NamedTemporaryFile("w") as batches:
        print(json.dumps(job.batches), file=batches, flush=True)
        output, _ = run_script("decoding_peer.py", peer, job.model, converted, batches.name, *flags)
    return Decoded(**json.loads(output))


def print_comparison(title: str, ours: list[Decoded], peer: str, theirs: list[Decoded]) -> None:
    same = [a == b for a, b in zip(ours[0].texts, theirs[0].texts, strict=True)]
    our_times, their_times = ([each.seconds for each in side] for side in (ours, theirs))
    remark = f"{sum(same)} of {len(same)} texts are the same"
    print_speedup(title, our_times, peer, their_times, remark)


def compare_decoding(args: argparse.Namespace) -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name, job in {"Marian": marian_job(args.threads), "distilgpt2": distilgpt2_job()}.items():
        for search, beam in {"greedy": 1, "beam 5": 5}.items():
            work, title = (job, beam, args.threads), f"{name}, {search}"
            contenders = {"trainhost": partial(time_trainhost, *work)}
            if beam > 1:  # CTranslate2's rule, so that both do the same work.
                contenders["early"] = partial(time_trainhost, *work, "--early-stopping")
            for peer in ("CTranslate2", "transformers"):
                contenders[peer] = partial(time_peer, peer, *work)
            results = alternate(title, contenders, args.rounds)
            for peer in ("transformers", "CTranslate2"):
                print_comparison(title, results["trainhost"], peer, results[peer])
            if beam > 1:
                early = f"{title}, stopping early"
                print_comparison(early, results["early"], "CTranslate2", results["CTranslate2"])
