"""`plugins verify` finds each kind of fault, and none in the plugins that we ship."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from harness import BINARY, BUILD, TEST_PLUGINS, settings
from tiny import CONFIG, compile_plugin, write_corpus

CHECKS = ["descriptor", "run", "lifecycle", "repeat", "resume", "division", "handles"]
MODEL_CHECKS = ["causality", "isolation", "blocks"]

LOGGER = """
#include <trainhost/trainhost.h>
static char reports;
static th_error* report(void* self, const th_report* line) { return ++reports, NULL; }
static th_error* save(void* self, const th_sink* to) { return to->write(to->context, &reports, 1); }
static th_error* load(void* self, th_string state) { return NULL; }
static th_error* refuse(void* self, const th_report* line) { return th_fail(1, "not now"); }
static const void* anything(const char* id) { return id; }
const th_plugin* trainhost_plugin(void) {
  static th_option options[] = {{sizeof(th_option), "a", TH_OPTION_INT, "1", "[1, 9]"},
                                {sizeof(th_option), "b", TH_OPTION_INT}};
  static th_logger functions = {.struct_size = sizeof(th_logger), .report = report};
  static th_plugin plugin = {TH_PLUGIN_HEADER, .kind = TH_KIND_LOGGER, .name = "own",
                             .options = options, .option_count = 2, .functions = &functions};
  CHANGE;
  return &plugin;
}
"""


def findings(trainhost, library, *flags, code):
    """What the checks that failed say, by name."""
    trainhost.env["TMPDIR"] = str(trainhost.path)
    output = trainhost("plugins", "verify", library, *flags, code=code).stdout
    assert not list(trainhost.path.glob("trainhost-verify-*"))
    lines = dict(re.findall(r"^(\w+) +(ok$|FAILED: .*)", output, re.MULTILINE))
    checks = CHECKS + MODEL_CHECKS * (library.parent.name == "model")
    assert list(lines) == checks[: len(lines) if code else None]
    return {check: line for check, line in lines.items() if line != "ok"}


@pytest.mark.parametrize(
    "fault, checks, message",
    [
        ("none", [], ""),
        ("crashes", ["run"], "the task 'faulty' crashed in prepare (Segmentation fault)"),
        ("hangs", ["run"], "the task 'faulty' hangs in prepare (no end in 5 s"),
        ("crashes_late", ["run"], "Aborted as the process ended"),
        ("exits", ["run"], "something called exit"),
        ("writes", ["lifecycle"], "creating it writes the file litter.txt"),
        ("single", ["lifecycle"], "failed in create: there can be only one"),
        ("unrepeatable", ["repeat", "resume"], "a second run differs in train/"),
        ("forgets", ["resume"], "resumes after step 2 differs in train/loss at step 3"),
        ("mean", ["division"], "A loss must be a sum"),
        ("leaks", ["handles"], "leaks tensor handles: 5 by the task 'faulty' in loss"),
        ("retains", ["handles"], "by the task 'faulty' in loss"),
        ("leaks_once", ["handles"], "leaks tensor handles: 1 by the task 'faulty' in create"),
    ],
)
def test_each_fault_is_found_by_its_check(trainhost, fault, checks, message):
    flags = settings({"task.faulty.fault": fault}) + ["--timeout", 5] * (fault == "hangs")
    found = findings(trainhost, TEST_PLUGINS / "task/faulty.so", *flags, code=1 if checks else 0)
    assert list(found) == checks
    assert message in "\n".join(found.values())


@pytest.mark.parametrize(
    "faults",
    [
        {},
        {
            "future in training": "causality: it sees the future in training",
            "within an example": "isolation: it leaks across sequences",
            "gate's block": "blocks: 'gate' is declared for block 0, but is read by block 1",
        },
        {
            "labels": "causality: it sees the future in evaluation",
            "source": "isolation: it leaks across sequences",
            "head's block": "blocks: 'head' is declared for block 0, but is read by the head",
        },
    ],
    ids=", ".join,
)
def test_a_model_that_reads_what_it_may_not_is_found(trainhost, faults):
    flags = settings({"model.faults": list(faults)})
    found = findings(trainhost, TEST_PLUGINS / "model/faulty.so", *flags, code=1 if faults else 0)
    said = [line.replace("FAILED", check) for check, line in found.items()]
    for line, start in zip(said, faults.values(), strict=True):
        assert line.startswith(start)


def test_a_library_that_links_libtorch_is_never_called_portable(trainhost):
    loaded = subprocess.check_output(["ldd", BINARY], text=True)
    c10 = Path(re.search(r"libc10\.so => (\S+)", loaded)[1])
    link = ["-Wl,--no-as-needed", c10, f"-Wl,-rpath,{c10.parent}"]

    def built_for(minor):
        source = trainhost.write("own.c", LOGGER.replace("CHANGE", f"plugin.abi_minor = {minor}"))
        return compile_plugin(source, trainhost.path / f"{minor}/own.so", *link)

    complaint = "uses LibTorch, but does not say which version"
    assert complaint in trainhost("plugins", "show", built_for(1), code=2).stderr
    released = built_for(0)
    assert "(ABI 1.0, native)" in trainhost("plugins", "show", released).stdout
    assert complaint in findings(trainhost, released, code=1)["descriptor"]


@pytest.mark.parametrize(
    "change, check, code, message",
    [
        ('options[0].fallback = "0"', "descriptor", 2, "a must be in [1, 9], not 0"),
        ('options[0].allowed = "1..9"', "descriptor", 1, "which is no interval"),
        ('options[0].name = "enabled"', "descriptor", 1, "is one of the host's keys"),
        ('options[0].name = "b"', "descriptor", 1, "two options called 'b'"),
        ("options[1].type = 0", "descriptor", 1, "its option 'b' has no type"),
        ("plugin.extension = anything", "descriptor", 1, "an id that it cannot know"),
        ('plugin.kind = "loger"', "descriptor", 2, "Did you mean 'logger'?"),
        ("abort()", "descriptor", 1, "Aborted"),
        ("functions.report = NULL", "run", 2, "no built-in experiment suits it"),
        ("functions.report = refuse", "run", 1, "the logger 'own' failed in report: not now"),
        ("plugin.save = save; plugin.load = load", "resume", 1, "does not give what 'load' was"),
    ],
)
def test_a_faulty_descriptor_or_state_is_found(trainhost, change, check, code, message):
    source = trainhost.write("own.c", LOGGER.replace("CHANGE", change))
    found = findings(trainhost, compile_plugin(source, trainhost.path / "own.so"), code=code)
    assert list(found) == [check] and message in found[check]


@pytest.mark.parametrize(
    "fault, message",
    [("fail", "failed in sample"), ("hang_at_once", "has not returned from sample")],
)
def test_what_costs_a_run_only_a_warning_is_found_too(trainhost, fault, message):
    flags = settings({"monitor.unreliable.fault": fault})
    found = findings(trainhost, TEST_PLUGINS / "monitor/unreliable.so", *flags, code=1)
    assert message in found["run"]


def test_a_config_must_use_the_library(trainhost):
    write_corpus(trainhost)
    flags = ["--config", trainhost.write("exp.toml", CONFIG)]
    found = findings(trainhost, TEST_PLUGINS / "task/faulty.so", *flags, code=2)
    assert re.search("no table of .*exp.toml uses .*faulty.so", found["run"])


SMALL = {"layers": 1, "heads": 2, "width": 16, "context": 64, "dropout": 0.1}
FILES = {
    "a.jsonl": "".join(json.dumps({"text": "some text " * n}) + "\n" for n in range(5, 20)),
    "a.conll": "Ada B-person\nwrote O\n\nin O\nLondon B-place\ntoday O\n\n" * 9,
    "a.bin": bytes([1, 0, 2, 0, 3, 0, 5, 0]) * 200,
    "codes": "o n 9\nt w 8\n",
    "vocab": "on@@ 9\ntw@@ 7\n" + "".join(f"{c} 6\n{c}@@ 5\n" for c in "efhinorstuvwx"),
    "a.code": "".join(f"{n} | def f(a): return a + {n}\n" for n in range(30)),
}


def data(name, file, **options):
    return {f"data.{name}": {"train": file, "valid": file} | options}


SHIPPED = {
    **{f"model/{name}": {"model": SMALL} for name in ("gpt", "bert", "transformer")},
    **{f"optimizer/{name}": {} for name in ("adafactor", "adamw", "muon", "sgd")},
    **{f"logger/{name}": {} for name in ("console", "csv", "jsonl")},
    **{f"metric/{name}": {} for name in ("bleu", "chrf", "subtoken")},
    **{f"task/{name}": {} for name in ("clm", "mlm", "translation", "denoising")},
    # An untrained model's greedy translations are empty.
    "task/back_translation": {"task.back_translation.temperature": 1.0},
    "tokenizer/byte": {},
    "tokenizer/char": {},
    "tokenizer/sentencepiece": {"tokenizer.vocab_size": 280},
    "tokenizer/fastbpe": {"tokenizer": {"codes": "codes", "vocab": "vocab"}},
    "dataset/text": {},
    "dataset/jsonl": data("jsonl", "a.jsonl"),
    "dataset/conll": data("conll", "a.conll"),
    "dataset/tokens": data("tokens", "a.bin", vocab_size=8),
    "dataset/code": data("code", "a.code"),
    **{f"reward/{name}": {} for name in ("answer", "metric")},
    "runner/python": {},
    "monitor/system": {},
    **{
        f"../../examples/{name}": {}
        for name in ("task/fill_in_the_middle", "task/focal_loss", "model/bigram")
        + ("optimizer/lion", "logger/watch")
    },
}


@pytest.mark.parametrize("plugin", SHIPPED, ids=lambda name: name.removeprefix("../../"))
def test_the_plugins_that_we_ship_pass(trainhost, plugin):
    for name, content in FILES.items():
        trainhost.write(name, content)
    library = BUILD / f"lib/trainhost/{plugin}.so"
    assert findings(trainhost, library, *settings(SHIPPED[plugin]), code=0) == {}
