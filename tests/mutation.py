"""Seeded damage to files, for the readers that we wrote. `--mutations N` tries more."""

import json

import xxhash

ODD_VALUES = [
    None,
    True,
    -1,
    0,
    2**31,
    2**63,
    1e300,
    "",
    "../x",
    "F16",
    [],
    [[]],
    [-1, 2**62],
    {},
    {"a": {}},
]


def mutated(value, dice):
    """With one part, at any depth, removed or replaced."""
    if not isinstance(value, dict | list) or not value or dice.random() < 0.1:
        return dice.choice(ODD_VALUES)
    key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
    changed = value.copy()
    changed[key] = mutated(value[key], dice)
    if dice.random() < 0.1:
        del changed[key]
    return changed


def outcome(trainhost, *arguments, stdin="a\n"):
    """A reader may take a file or refuse it, but only with words of its own."""
    with trainhost.start(*arguments) as process:
        messages = process.communicate(stdin.encode(), timeout=60)[1].decode()
    assert (
        process.returncode in (0, 2) and "json.exception" not in messages.partition("damaged")[0]
    ), messages
    return process.returncode


def seal(checkpoint, manifest):
    """As a forger would, so that the readers behind the checksums are reached."""
    if isinstance(manifest, dict):
        manifest = {key: value for key, value in manifest.items() if key != "checksum"}
        text = json.dumps(manifest, separators=(",", ":"), ensure_ascii=False)
        manifest["checksum"] = xxhash.xxh3_128_hexdigest(text.encode())
    (checkpoint / "manifest.json").write_text(json.dumps(manifest, ensure_ascii=False))
