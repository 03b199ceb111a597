"""Toy problems that a tiny model learns in seconds, and configs for them."""

import json
import random

from harness import toml_value

LETTERS = "abcdef"
SPLITS = {"train": 600, "valid": 40}
# Large learned positions let one layer find the alignment in about a hundred steps.
MODEL = {"layers": 1, "heads": 4, "width": 32, "ffn": 64, "context": 32} | {
    "positions": "learned",
    "language_embeddings": True,
    "scale_embeddings": False,
    "init_scheme": "gpt2",
    "init_std": 0.15,
}


def sentences(count, seed):
    draw = random.Random(seed)
    return ["".join(draw.choices(LETTERS, k=draw.randint(4, 6))) for _ in range(count)]


def german(english):
    return english.upper()


def french(english):
    return english.translate(str.maketrans(LETTERS, "uvwxyz"))


def lines(texts):
    return "".join(f"{text}\n" for text in texts)


def dataset(trainhost, name, plugin, content, **options):
    """`content` maps a split's sentences to a file's lines, or to a table of such files."""
    table = {"plugin": plugin} | options
    for split, count in SPLITS.items():
        made = content(sentences(count, f"{name} {split}"))
        if isinstance(made, dict):
            files = {
                key: trainhost.write(f"{name}.{split}.{key}", lines(texts))
                for key, texts in made.items()
            }
        else:
            files = trainhost.write(f"{name}.{split}", lines(made))
        table[split] = files
    return {name: table}


def pairs(trainhost):
    def content(texts):
        return {"en": texts, "de": map(german, texts), "fr": map(french, texts)}

    return dataset(trainhost, "pairs", "parallel", content)


def monolingual(trainhost):
    def content(texts):
        return {"en": texts[::2], "de": map(german, texts[1::2])}

    return dataset(trainhost, "monolingual", "text", content)


def alphabets(trainhost, separator=""):
    """Runs such as "cdefab", in which any letter determines the rest."""

    def content(texts):
        starts = (LETTERS.index(text[0]) for text in texts)
        return [separator.join(LETTERS[start:] + LETTERS[:start]) for start in starts]

    return dataset(trainhost, "alphabets", "text", content, lang="en")


def tags_of(words):
    return [
        "B-person" if word in ("a", "b") else "B-place" if word == "f" else "O" for word in words
    ]


def tagged(trainhost):
    def content(texts):
        for text in texts:
            yield from map("\t".join, zip(text, tags_of(text), strict=True))
            yield ""

    return dataset(trainhost, "tagged", "conll", content, lang="en")


def functions(trainhost):
    """A function is named after the letter in its body, and its variable after its default."""

    def record(text):
        body, default = text[:2]
        code = f"FUNC_0(VAR_0={default}):{body}"
        return json.dumps({"code": code, "names": f"FUNC_0 get_{body} | VAR_0 {default}{default}"})

    return dataset(
        trainhost, "functions", "parallel", lambda texts: map(record, texts), format="jsonl"
    )


UNIT_TEST = """import unittest
#TOFILL
class Tests(unittest.TestCase):
    def test(self):
        self.assertEqual(f_filled(), {})
if __name__ == "__main__":
    unittest.main()
"""


def problems(trainhost, name, rows, **fields):
    """Files for the dataset `code`. A row is an id, a source called Java, and what its translation
    must return in each language. `fields` give more of a row's fields, from its id."""

    def line(id_, source, results):
        tests = {f"{to}_translated_tests": UNIT_TEST.format(value) for to, value in results.items()}
        more = {field: value_for(id_) for field, value_for in fields.items()}
        return json.dumps({"TARGET_CLASS": id_, "java_function": source} | tests | more)

    return trainhost.write(f"{name}.jsonl", lines(line(*row) for row in rows))


def config(model, data, tasks, steps, **tables):
    """A config's text. `tables` add to, or replace, its top-level tables."""
    whole = {
        "run": {"threads": 1},
        "tokenizer": {"plugin": "char"},
        "data": data,
        "model": MODEL | ({"plugin": model} if isinstance(model, str) else model),
        "task": {name: {"batch_size": 16} | task for name, task in tasks.items()},
        "optimizer": {"plugin": "adamw", "lr": 0.01, "betas": [0.9, 0.98], "weight_decay": 0.0},
        "metric": {"bleu": {"tokenizer": "char"}},
        "schedule": {"kind": "linear", "warmup": 20},
        "train": {"steps": steps},
    } | tables
    return lines(f"{name} = {toml_value(table)}" for name, table in whole.items())


def predict(trainhost, run, task, texts, *flags):
    output = trainhost("predict", run, "--task", task, *flags, stdin=lines(texts)).stdout
    return [json.loads(line) for line in output.splitlines()]


def translate(trainhost, run, texts, *flags, to="de"):
    command = "generate", run, "--from", "en", "--to", to, *flags
    return trainhost(*command, stdin=lines(texts)).stdout.split("\n")[:-1]


def share_equal(one, other):
    return sum(a == b for a, b in zip(one, other, strict=True)) / len(one)
