"""What was built for a released version of the ABI keeps working."""

import shutil
import subprocess

import pytest
from harness import ROOT
from plugin_api.frozen_abi import CURRENT, HERE, folder_for, layout, texts
from tiny import CONFIG, assert_bit_equal, compile_plugin, write_corpus

FROZEN = sorted(HERE.glob("abi-*"))
each_version = pytest.mark.parametrize("frozen", FROZEN, ids=lambda path: path.name)
each_language = pytest.mark.parametrize("compiler, language", [("cc", "c"), ("c++", "c++")])

ASSERTIONS = """
#include <assert.h>
#include <trainhost/trainhost.h>
#define FIXED(type, size) static_assert(sizeof(type) == size, #type " has another size");
#define GROWING(type, size) static_assert(sizeof(type) >= size, #type " has shrunk");
#define FIELD(type, name, offset, size) \\
  static_assert(offsetof(type, name) == offset, #type "." #name " has moved"); \\
  static_assert(sizeof(((type*)0)->name) == size, #type "." #name " has another size");
#define CONSTANT(name, value) static_assert(name == value, #name " has another value");
#include "layout.inc"
"""


def complaints(include, frozen, compiler="cc", language="c"):
    command = [compiler, "-fsyntax-only", "-I", include, "-iquote", frozen, "-x", language, "-"]
    return subprocess.run(command, input=ASSERTIONS, text=True, capture_output=True).stderr


@each_version
@each_language
def test_nothing_has_moved(frozen, compiler, language):
    assert complaints(CURRENT, frozen, compiler, language) == ""
    assert texts(frozen).items() <= texts(CURRENT).items()


def test_the_headers_have_grown_only_with_their_version():
    frozen = folder_for(CURRENT)
    advice = "Raise TH_ABI_MINOR if this version is released, and run tools/freeze-abi."
    assert layout(CURRENT) == (frozen / "layout.inc").read_text(), advice
    assert texts(CURRENT) == texts(frozen), advice


@pytest.mark.parametrize(
    "old, new, complaint",
    [
        ("  th_string option;", "  int added;\n  th_string option;", "th_error.option has moved"),
        ("} th_sink;", "  int added;\n} th_sink;", "th_sink has another size"),
        ("int32_t th_error_code;", "int16_t th_error_code;", "th_error.code has another size"),
        ("TH_TEXT = 11", "TH_TEXT = 12", "TH_TEXT has another value"),
        ("} th_error;", "  int added;\n} th_error;", ""),
    ],
)
def test_the_assertions_tell_a_break_from_growth(tmp_path, old, new, complaint):
    header = shutil.copytree(CURRENT, tmp_path / "include") / "trainhost/base.h"
    assert old in header.read_text()
    header.write_text(header.read_text().replace(old, new))
    found = complaints(tmp_path / "include", FROZEN[0])
    assert complaint in found and bool(found) == bool(complaint)


@each_version
def test_the_examples_built_with_frozen_headers_train_as_they_do_with_todays(trainhost, frozen):
    tables = {"model": "bigram", "optimizer": "lion", "logger.watch": "watch"}
    tables |= {"task.clm": "fill_in_the_middle", "task.focal": "focal_loss"}
    examples = ROOT / "plugin_api/examples"
    assert set(tables.values()) == {path.stem for path in examples.glob("*.c")}
    write_corpus(trainhost)

    def train(include):
        folder = trainhost.path / include.name
        changes = {
            f"{table}.plugin": compile_plugin(
                examples / f"{name}.c", folder / f"{name}.so", include=include
            )
            for table, name in tables.items()
        }
        return trainhost.train(CONFIG, changes, name=include.name)

    old = train(frozen)
    assert old.last("train/loss") < old.series("train/loss")[1] and "warning" not in old.stderr
    assert_bit_equal(old.weights(), train(CURRENT).weights())
