"""A full disk, and files that are not what they should be."""

import json
import random
import struct
import subprocess

import pytest
import tiny
import xxhash
from harness import BINARY, Run, settings
from mutation import mutated, outcome, seal


def test_a_full_disk_loses_nothing_good_and_is_named(trainhost):
    """The disk is a small tmpfs, in a mount namespace of the test's own."""
    if subprocess.run(["unshare", "-rm", "true"]).returncode != 0:
        pytest.skip("needs user and mount namespaces")
    changes = {"checkpoint.every": 2, "checkpoint.keep": 9}
    whole = trainhost.train(tiny.CONFIG, changes, name="whole")
    size = sum(path.stat().st_size for path in whole.checkpoint().iterdir())
    script = f'mount -t tmpfs -o size={size * 3} disk disk && "$@"; code=$?; '
    script += "cp -r disk/run runs; exit $code"
    (trainhost.path / "disk").mkdir()
    command = "unshare", "-rm", "sh", "-c", script, "sh", BINARY, "run", "whole.toml"
    result = subprocess.run(
        [*command, *settings(changes | {"run.dir": "disk/run"})],
        cwd=trainhost.path,
        env=trainhost.env,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1 and "No space left on device" in result.stderr
    left = Run(trainhost.path / "runs/run")
    assert left.steps_saved == [2, 4] and left.status == "failed"

    resumed = trainhost.train(tiny.CONFIG, changes)
    tiny.assert_bit_equal(resumed.weights(), whole.weights())
    assert tiny.timeless(resumed) == tiny.timeless(whole)


def test_forged_manifests_and_tensor_files_are_taken_or_refused(trainhost, request):
    run = trainhost.train(tiny.CONFIG, {"train.steps": 1})
    checkpoint = run.checkpoint()
    manifest = json.loads((checkpoint / "manifest.json").read_text())
    weights = checkpoint / "model.safetensors"
    original = weights.read_bytes()
    end = 8 + struct.unpack_from("<Q", original)[0]
    outcomes = set()
    for seed in range(request.config.getoption("mutations")):
        dice = random.Random(seed)
        content = original
        if seed % 2 == 1:
            header = json.dumps(mutated(json.loads(original[8:end]), dice)).encode()
            content = struct.pack("<Q", len(header)) + header + original[end:]
        weights.write_bytes(content)
        forged = manifest | {
            "files": manifest["files"] | {weights.name: xxhash.xxh3_128_hexdigest(content)}
        }
        seal(checkpoint, forged if seed % 2 == 1 else mutated(forged, dice))
        if seed % 4 == 0:
            outcomes.add(
                outcome(trainhost, "run", "run.toml", "--dry-run", "--set", "train.steps=2")
            )
        else:
            outcomes.add(outcome(trainhost, "generate", checkpoint, "--max-tokens", 1))
    assert outcomes == {0, 2}


@pytest.mark.parametrize("name", ["manifest.json", "model.safetensors"])
def test_endless_nesting_and_huge_headers_are_refused(trainhost, name):
    checkpoint = trainhost.train(tiny.CONFIG, {"train.steps": 1}).checkpoint()
    manifest = json.loads((checkpoint / "manifest.json").read_text())
    nested = b'{"a":' + b"[" * 500_000 + b"]" * 500_000 + b"}"
    for content in (nested, b" " * 101_000_000):
        if name == "model.safetensors":
            content = struct.pack("<Q", len(content)) + content
            seal(
                checkpoint,
                manifest
                | {"files": manifest["files"] | {name: xxhash.xxh3_128_hexdigest(content)}},
            )
        (checkpoint / name).write_bytes(content)
        message = trainhost("generate", checkpoint, code=2).stderr
        assert name in message and "checksum" not in message


def test_a_manifests_checksum_is_of_its_stored_text_less_the_layout(trainhost):
    """Python prints this number as 0.126815311, and nlohmann/json as 0.12681531099999999."""
    checkpoint = trainhost.train(tiny.CONFIG, {"train.steps": 1}).checkpoint()
    path = checkpoint / "manifest.json"
    extra = {"seconds": 0.126815311, "note": ['é " a b', "\\", "c d"]}
    seal(checkpoint, json.loads(path.read_text()) | extra)
    sound = json.dumps(json.loads(path.read_text()), indent="\t", ensure_ascii=False)
    path.write_text(sound, newline="\r\n")
    trainhost("generate", checkpoint, "--max-tokens", 1, stdin="a\n")
    for old, new in (("0.126815311", "0.126815312"), ("a b", "a  b"), ("c d", "cd")):
        path.write_text(sound.replace(old, new))
        message = trainhost("generate", checkpoint, code=2).stderr
        assert "manifest.json does not match its checksum" in message


@pytest.mark.parametrize("name", ["0.data", "corpus.json"])
def test_a_damaged_token_cache_is_made_again(trainhost, name):
    sound = trainhost.train(tiny.CONFIG, name="sound")
    for path in trainhost.path.glob(f"cache/trainhost/tokens/*/{name}"):
        path.write_bytes(bytes(path.stat().st_size))
    run = trainhost.train(tiny.CONFIG)
    assert "is damaged, and is made again" in run.stderr
    tiny.assert_bit_equal(run.weights(), sound.weights())


def test_results_that_cannot_be_written_are_a_failure(trainhost):
    run = trainhost.train(tiny.CONFIG, {"train.steps": 2})
    bench = "bench", "run.toml", "--steps", 1, "--warmup", 0
    for command in (("generate", run), ("tokenize", run), ("eval", run), bench, ("--help",)):
        with open("/dev/full", "w") as full, trainhost.start(*command, stdout=full) as process:
            messages = process.communicate(b"a cat\n")[1].decode()
        assert process.returncode == 1 and "cannot write" in messages, command
