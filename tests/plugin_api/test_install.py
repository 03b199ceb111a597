"""An installation, moved, and plugins built against it as a third party's are."""

import json
import os
import re
import subprocess

import pytest
from harness import BUILD, ROOT, Run
from tiny import CONFIG, write_corpus

KINDS = sorted(path.parent.name for path in ROOT.glob("plugin_api/templates/*/plugin.cpp"))

NATIVE = """
#include <trainhost/native.hpp>
#include <trainhost/optimizer.hpp>

struct Signs {
  void step(const th::Update& update) {
    for (const th::Trainable& each : update.parameters) {
      th::unwrap(each.value).sub_(th::unwrap(each.gradient).sign(), update.rate);
    }
  }
};

TH_EXPORT(th::optimizer<Signs>({.name = "signs"}))
"""


def run_in(folder, *command, **options):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def files_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {(path.relative_to(folder), os.access(path, os.X_OK)) for path in files}


def test_it_has_all_that_was_built_and_no_path_into_the_checkout(installed):
    assert files_in(installed / "lib") == files_in(BUILD / "lib")
    assert (installed / "lib/trainhost/runner/sandbox-init").exists()
    assert not any(path.is_symlink() for path in installed.rglob("*"))
    for path in [*installed.glob("lib/cmake/*/*"), *installed.glob("lib/pkgconfig/*")]:
        assert str(ROOT) not in path.read_text() and str(BUILD) not in path.read_text(), path
    binaries = [installed / "bin/trainhost", *installed.glob("lib/trainhost/*/*.so")]
    run_paths = re.findall(r"path: \[(.*)\]", run_in(installed, "readelf", "-d", *binaries))
    assert not any(str(BUILD) in path or str(ROOT) in path for path in run_paths)


def test_the_installed_manual_links_only_to_installed_files(installed):
    manual = installed / "share/trainhost"
    targets = {
        (page.parent / path).resolve()
        for page in (*manual.glob("*.md"), *manual.glob("docs/*.md"))
        for path in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    }
    assert [target for target in targets if not target.exists()] == []
    for path in ("include/trainhost/parallel.h", "share/trainhost/examples/lion.c"):
        assert (installed / path).resolve() in targets


def test_raw_text_to_generated_text_with_no_environment_and_no_python(installed, tmp_path):
    # The loader lists on stderr all that any of the processes loads.
    bare = {"env": {"LD_DEBUG": "files"}, "cwd": tmp_path, "capture_output": True, "check": True}
    program = installed / "bin/trainhost"
    config = installed / "share/trainhost/configs/quickstart.toml"
    changes = ["--set", "train.steps=3", "--set", "run.cache_dir=cache", "--set", "run.threads=1"]
    trained = subprocess.run([program, "run", config, *changes], **bare)
    generate = [program, "generate", "runs/quickstart", "--max-tokens", "5", "--temperature", "1"]
    generated = subprocess.run(generate, input=b"Long ago,", **bare)
    assert generated.stdout.strip()
    loaded = re.findall(r"calling init: (.*)", (trained.stderr + generated.stderr).decode())
    assert str(installed / "lib/trainhost/model/gpt.so") in loaded
    assert not any("python" in path.split("/")[-1] or str(BUILD) in path for path in loaded)


def test_every_kind_has_a_template(trainhost):
    headers = "".join(path.read_text() for path in ROOT.glob("plugin_api/include/trainhost/*.h"))
    assert sorted(re.findall(r'#define TH_KIND_\w+ "(\w+)"', headers)) == KINDS


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_plugin_builds_runs_and_keeps_the_rules(installed, tmp_path, kind):
    flags = os.environ | {"CXXFLAGS": "-Wall -Wextra -Werror", "CMAKE_BUILD_TYPE": "None"}
    run_in(tmp_path, ROOT / "tools/try-kit", installed, kind, env=flags)
    project = tmp_path / f"my_{kind}"
    assert not any("@" in path.read_text() for path in project.iterdir() if path.is_file())
    run = Run(project / "runs/try")
    if kind == "reward":
        assert run.last("valid/main/reward") > 0.9
        return
    losses = run.series("train/loss")
    assert losses[100] < 0.9 * losses[20]
    if kind == "logger":
        name, lowest = (run.path / "lowest.txt").read_text().split()
        assert float(lowest) == pytest.approx(min(run.series(name).values()), rel=1e-5)
    elif kind == "monitor":
        assert run.last("monitor/my_monitor/free_gb") > 0
    elif kind == "runner":
        assert run.last("valid/main/ca@1") > 0.5
        samples = ["1 + 1", "1+2", "1+", " "]
        lines = (json.dumps({"task_id": "two", "completion": each}) + "\n" for each in samples)
        (project / "samples").write_text("".join(lines))
        judge = "judge --config try.toml --runner my_runner problems.jsonl --samples samples"
        rulings = run_in(project, installed / "bin/trainhost", *judge.split()).splitlines()
        verdicts = [json.loads(ruling)["verdict"] for ruling in rulings]
        assert verdicts == ["passed", "failed", "compile_error", "no_solution"]
    elif kind == "tokenizer":
        tokenize = (installed / "bin/trainhost", "tokenize", run.path)
        ids = run_in(project, *tokenize, input="the cat née\n")
        assert len(json.loads(ids)) < 12
        assert run_in(project, *tokenize, "--decode", input=ids) == "the cat née\n"
    elif kind == "metric":
        assert run.last("valid/main/my_metric") > 0


def test_new_refuses_what_it_cannot_make_and_overwrites_nothing(trainhost):
    mine = trainhost.write("mine/notes.txt", "mine")
    for words, message in {
        ("tusk", "new"): "there is no kind 'tusk'. The kinds are: dataset, ",
        ("task", "../new"): "a plugin's name is a letter, then",
        ("task", "mine"): "./mine exists already",
        ("task",): "the usage is",
    }.items():
        assert message in trainhost("plugins", "new", *words, code=2).stderr
    assert list(trainhost.path.rglob("*")) == [mine.parent, mine]


def test_a_native_plugin_links_the_hosts_libtorch(installed, trainhost):
    trainhost.write("signs.cpp", NATIVE)
    trainhost.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(signs CXX)\nfind_package(trainhost REQUIRED)"
        "\ntrainhost_add_plugin(optimizer signs NATIVE SOURCES signs.cpp)\n",
    )
    run_in(trainhost.path, "cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={installed}")
    run_in(trainhost.path, "cmake", "--build", "build")
    write_corpus(trainhost)
    library = "build/lib/trainhost/optimizer/signs.so"
    assert "native" in trainhost("plugins", "show", library).stdout
    run = trainhost.train(CONFIG, {"optimizer.plugin": library})
    assert run.last("train/loss") < 0.9 * run.series("train/loss")[1]

    other = (trainhost.path / library).read_bytes().replace(b"libtorch=2.", b"libtorch=1.")
    refusal = trainhost("plugins", "show", trainhost.write("other.so", other), code=2).stderr
    assert "was built with LibTorch 1." in refusal


def test_pkg_config_builds_a_plugin_that_exports_only_its_entry(installed, trainhost):
    search = os.environ | {"PKG_CONFIG_PATH": str(installed / "lib/pkgconfig")}
    source = installed / "share/trainhost/examples/lion.c"
    extra = trainhost.write("extra.c", '__attribute__((visibility("default"))) int extra;')
    line = f"cc -shared {source} {extra} $(pkg-config --cflags --libs trainhost) -o lion.so"
    run_in(trainhost.path, "sh", "-c", line, env=search)
    symbols = run_in(trainhost.path, "nm", "-D", "--defined-only", "-j", "lion.so")
    assert symbols.split() == ["trainhost_plugin"]
    assert "optimizer lion" in trainhost("plugins", "show", "lion.so").stdout


def test_the_recipe_has_this_version_and_every_library_of_the_build(trainhost):
    recipe = (ROOT / "tools/conda/recipe.yaml").read_text()
    assert f"version: {trainhost('--version').stdout.split()[1]}\n" in recipe
    pinned = set(re.findall(r"- ([\w-]+)=", (ROOT / "tools/env/build.yml").read_text()))
    unneeded = {"gxx", "mold", "pkg-config", "catch2", "gtest", "openjdk", "python"}
    assert pinned - unneeded == set(re.findall(r"^    - ([\w-]+)$", recipe, re.MULTILINE))
