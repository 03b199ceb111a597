"""Encodes and decodes through the task in datasets/inspector.cpp, which can pass any byte."""

from plugins.datasets.inspector import SENTENCES, dataset, inspector, within


def tokenizer(trainhost, plugin, training_text=SENTENCES, **options):
    data = dataset("text", trainhost.write("train.txt", training_text))
    return data | within("tokenizer", {"plugin": plugin} | options)


def round_trip(trainhost, changes, texts, specials=()):
    """The report, with (ids, decoded bytes) for each text under "opening" and "continuing"."""
    in_hex = [(text.encode() if isinstance(text, str) else text).hex() for text in texts]
    asked = changes | {"task.inspector.specials": specials}
    report = inspector(trainhost, asked, f"texts_in_hex = {in_hex}\n")
    for way in ("opening", "continuing"):
        report[way] = [(trip["ids"], bytes(trip["bytes"])) for trip in report.get(way, [])]
    return report
