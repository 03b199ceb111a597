"""Generating with SmolLM2-135M and training it, against transformers, peft and llama.cpp."""

import argparse
import json
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

from rounds import alternate, duration, print_row, print_speedup, ratio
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
from training import matrix_rate

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONFIG = ROOT / "configs/bench/smollm2.toml"
FOLDER = DATA / "bench-smollm2"
# As in smollm2_peer.py.
UNTIMED_STEPS = 2


def model_that_adds(tokens: int) -> Path:
    """SmolLM2 with no end before so many tokens, so that every program does the same work."""
    folder = FOLDER / f"adds-{tokens}"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for file in hub_model(MODEL).iterdir():
        (folder / file.name).symlink_to(file)
    path = folder / "generation_config.json"
    settings = json.loads(path.read_text()) | {"min_new_tokens": tokens, "max_new_tokens": tokens}
    path.unlink()
    path.write_text(json.dumps(settings))
    return folder


def write_prompts(count: int, length: int) -> Path:
    """A JSON list of texts that have exactly this many tokens each."""
    text = " ".join((corpus("tinyshakespeare") / "input.txt").read_text()[:20_000].split())
    path = FOLDER / "prompts.json"
    path.write_text(text)
    ids = json.loads(execute(BINARY, "tokenize", CONFIG, stdin=path)[0])
    path.write_text("".join(f"{ids[i * length : (i + 1) * length]}\n" for i in range(count)))
    lines = execute(BINARY, "tokenize", CONFIG, "--decode", stdin=path)[0].splitlines()
    path.write_text(json.dumps(lines))
    return path


def gguf(*flags: str) -> Path:
    path = FOLDER / f"{flags[-1]}.gguf"
    if not path.exists():
        execute(BINARY, "export", f"hf:{MODEL}", path, *flags)
    return path


def time_trainhost(model: Path, prompts: Path, threads: int, *flags: str) -> float:
    batches = [json.loads(prompts.read_text())]
    return time_generate(BINARY, model, ["A"], batches, f"--set=run.threads={threads}", *flags)[0]


def time_transformers(model: Path, prompts: Path, threads: int, *flags: str) -> float:
    flags = f"--threads={threads}", *flags
    return float(run_script("smollm2_peer.py", "generate", model, prompts, *flags)[0])


def time_llama_cpp_samples(threads: int) -> float:
    """It is spared the sampling, and its 32 rows share one prompt, whose time counts four times."""
    command = "llama-batched-bench", "-m", gguf("--dtype", "fp32"), "-t", threads, "-c", 4096
    work = "-npp", 200, "-ntg", 63, "-npl", 32, "-pps", "--kv-unified"
    result = json.loads(execute(*command, *work, "--output-format", "jsonl")[0])
    return float(4 * result["t_pp"] + result["t_tg"])


def time_llama_cpp_stream(model: Path, threads: int) -> float:
    """It is spared the prompt and the sampling."""
    command = "llama-bench", "-m", model, "-t", threads, "-p", 0, "-n", 128, "-r", 1, "-o", "json"
    return float(json.loads(execute(*command)[0])[0]["avg_ns"] / 1e9)


def flops(model: Path, prompts: int, length: int, samples: int, tokens: int) -> float:
    """Of the products that sampling cannot do without, attention's included."""
    config = json.loads((model / "config.json").read_text())
    width, layers = config["hidden_size"], config["num_hidden_layers"]
    kv_width = width * config["num_key_value_heads"] // config["num_attention_heads"]
    in_layer = width * (2 * width + 2 * kv_width + 3 * config["intermediate_size"])
    decoded = samples * (tokens - 1)
    pairs = length * (length + 1) / 2 + decoded * (length + tokens / 2)
    in_layers = layers * ((length + decoded) * in_layer + 2 * width * pairs)
    return float(2 * prompts * (in_layers + (1 + decoded) * width * config["vocab_size"]))


def compare_samples(args: argparse.Namespace) -> None:
    model = model_that_adds(64)
    work = model, write_prompts(4, 200), args.threads
    sampling = "--temperature=1", "--n-best=8"
    contenders: dict[str, Callable[[], float]] = {
        "trainhost": partial(time_trainhost, *work, *sampling),
        "the limit": lambda: flops(model, 4, 200, 8, 64) / matrix_rate(args.threads),
        "int8": partial(time_trainhost, *work, *sampling, "--quantize=int8"),
        "transformers": partial(time_transformers, *work, "--samples=8"),
        "llama.cpp F32": partial(time_llama_cpp_samples, args.threads),
    }
    seconds = alternate("samples", contenders, args.rounds)
    ours, title = seconds["trainhost"], "8 samples of 64 tokens for each of 4 prompts of 200"
    for peer in ("transformers", "llama.cpp F32"):
        print_speedup(title, ours, peer, seconds[peer])
    limit = f"{duration(seconds['the limit'])}, at the matrix rate"
    print_row(title, duration(ours), limit, ratio(ours, seconds["the limit"]), "Ours over it")
    print_speedup(f"{title}, in int8", seconds["int8"], "trainhost, exact", ours)


def held_out_loss(*flags: str) -> float:
    return float(json.loads(execute(BINARY, "eval", CONFIG, *flags)[0])["valid/clm/loss"])


def compare_streams(args: argparse.Namespace) -> None:
    model = model_that_adds(128)
    work = model, write_prompts(1, 16), args.threads
    contenders = {
        "exact": partial(time_trainhost, *work),
        "llama.cpp F32": partial(time_llama_cpp_stream, gguf("--dtype", "fp32"), args.threads),
        "int8": partial(time_trainhost, *work, "--quantize=int8"),
        "llama.cpp Q8_0": partial(time_llama_cpp_stream, gguf("--quantize", "q8_0"), args.threads),
        "transformers": partial(time_transformers, *work),
    }
    seconds = alternate("stream", contenders, args.rounds)
    losses = {"exact": held_out_loss(), "int8": held_out_loss("--quantize=int8")}
    for own, peer in [
        ("exact", "transformers"),
        ("exact", "llama.cpp F32"),
        ("int8", "llama.cpp Q8_0"),
    ]:
        remark = (
            f"{128 / median(seconds[own]):.0f} tokens a second; held-out loss {losses[own]:.4f}"
        )
        print_speedup(f"One stream of 128 tokens, {own}", seconds[own], peer, seconds[peer], remark)


def compare_requests(args: argparse.Namespace) -> None:
    """Answers of their natural lengths, which end one by one."""
    rows = json.loads((corpus("instructions") / "instruction-data.json").read_text())
    prompts = [f"{row['instruction']} {row['input']}".strip() for row in rows[:256]]
    flags = "--chat", "--max-tokens=200", f"--set=run.threads={args.threads}"
    lengths: list[int] = []

    def time_answers(binary: Path, *more: str) -> float:
        seconds, answers = time_generate(binary, hub_model(MODEL), ["A"], [prompts], *flags, *more)
        lengths[:] = [len(each["tokens"]) for each in answers] if more else lengths
        return seconds

    contenders = {"trainhost": partial(time_answers, BINARY, "--logprobs")}
    if args.baseline:
        contenders["the baseline"] = partial(time_answers, args.baseline)
    seconds = alternate("requests", contenders, args.rounds)
    ours, title = seconds.pop("trainhost"), "256 chat prompts"
    remark = f"{sum(lengths):,} tokens, from {min(lengths)} to {max(lengths)} in an answer"
    if args.baseline:
        print_speedup(title, ours, "the baseline", seconds["the baseline"], remark)
    else:
        print_row(title, duration(ours), "", "", remark)


def time_our_step(binary: Path, rank: int, threads: int) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as folder:
        settings = {"run.dir": f"{folder}/run", "run.threads": threads, "model.lora_rank": rank}
        _, peak = execute(
            binary, "run", CONFIG, *set_flags(settings | {"task.clm.eval.max_examples": 0})
        )
        lines = Path(folder, "run/metrics.jsonl").read_text().splitlines()
    times = [json.loads(line)["time"] for line in lines][UNTIMED_STEPS - 1 :]
    return median(later - earlier for earlier, later in pairwise(times)), peak


def time_peers_step(work: str, threads: int) -> tuple[float, int]:
    text = corpus("tinyshakespeare") / "input.txt"
    output, peak = run_script(
        "smollm2_peer.py", work, hub_model(MODEL), text, f"--threads={threads}"
    )
    return float(output), peak


def compare_pretrained_steps(work: str, args: argparse.Namespace) -> None:
    corpus("tinyshakespeare")
    rank = 8 if work == "lora" else 0
    contenders: dict[str, Callable[[], tuple[float, int]]] = {
        "trainhost": partial(time_our_step, BINARY, rank, args.threads),
        "transformers": partial(time_peers_step, work, args.threads),
    }
    if args.baseline:
        contenders["the baseline"] = partial(time_our_step, args.baseline, rank, args.threads)
    results = alternate(work, contenders, args.rounds)
    seconds = {who: [time for time, _ in each] for who, each in results.items()}
    peaks = {who: median(peak for _, peak in each) / 1e9 for who, each in results.items()}
    ours = seconds.pop("trainhost")
    for peer, theirs in seconds.items():
        remark = f"{peaks['trainhost']:.2f} GB against {peaks[peer]:.2f} GB"
        print_speedup(f"`{work}` step of 1,024 tokens", ours, peer, theirs, remark)
