import pytest
from harness import BUILD, ROOT
from tiny import CONFIG, SCRIPTED, compile_plugin

LOGGER = """
#include <trainhost/trainhost.h>
static th_error* report(void* self, const th_report* line) {
  printf("%s %d\\n", SAYS, (int)line->step);
  return NULL;
}
static th_error* never(void* self, th_outcome outcome) { abort(); }
const th_plugin* trainhost_plugin(void) {
  static th_logger functions = {.struct_size = sizeof(th_logger), .report = report};
  static th_plugin plugin = {TH_PLUGIN_HEADER, .kind = TH_KIND_LOGGER, .name = "own"};
  plugin.functions = &functions;
  CHANGE;
  return &plugin;
}
"""


def own_logger(trainhost, change="", path="own.so", says="step"):
    source = trainhost.write("own.c", LOGGER.replace("CHANGE", change))
    compile_plugin(source, trainhost.path / path, f'-DSAYS="{says}"')
    return {"logger.own.plugin": path}


@pytest.mark.parametrize(
    "change, message",
    [
        ("plugin.abi_major = 7", "built for plugin ABI version 7.1, but this trainhost has 1.1"),
        ("plugin.abi_minor = 99", "built for plugin ABI version 1.99"),
        ('plugin.libtorch = "1.13.0"', "built with LibTorch 1.13.0, but this trainhost has LibT"),
        (
            'plugin.libtorch = "trainhost-libtorch=2.3.1"; extern void gone(void); gone()',
            "built with LibTorch 2.3.1, but this trainhost has LibTorch 2.",
        ),
        ("extern void gone(void); gone()", "undefined symbol: gone"),
        ("plugin.kind = TH_KIND_TASK", "of the kind 'task', not 'logger'"),
        ("functions.report = NULL", "lacks the function 'report'"),
        ("return NULL", "is not a plugin"),
    ],
)
def test_an_incompatible_plugin_is_refused(trainhost, change, message):
    assert message in trainhost.refuses(CONFIG, own_logger(trainhost, change))


def test_a_file_that_is_no_plugin_is_refused(trainhost):
    trainhost.write("text.so", "hello")
    trainhost.write("empty.so", "")
    trainhost.write("cut.so", (BUILD / "lib/trainhost/logger/csv.so").read_bytes()[:5000])
    compile_plugin(trainhost.write("other.c", "int other;"), trainhost.path / "other.so")
    for name, message in {
        "text.so": "text.so is not a plugin: it is no shared library",
        "empty.so": "empty.so is not a plugin: the file is empty",
        "cut.so": "cut.so is not a plugin: the library is cut short",
        "other.so": "other.so is not a plugin: it does not export the function trainhost_plugin",
        "gone.so": "gone.so: No such file",
    }.items():
        assert message in trainhost.refuses(CONFIG, {"logger.own.plugin": name})


def test_a_plugin_with_older_shorter_structs_works(trainhost):
    # What lies beyond the sizes that it declares would abort the run.
    change = """
        functions.finish = never;
        functions.struct_size = offsetof(th_logger, progress);
        memset(&plugin.extension, 0xff, sizeof(plugin.extension));
        plugin.struct_size = offsetof(th_plugin, extension)"""
    assert trainhost.train(CONFIG, own_logger(trainhost, change)).status == "done"


def test_names_are_looked_up_in_the_config_then_the_environment_then_the_bundle(trainhost):
    own_logger(trainhost, path="first/logger/csv.so", says="config")
    own_logger(trainhost, path="second/logger/csv.so", says="environment")
    trainhost.env["TRAINHOST_PLUGIN_PATH"] = "nowhere:second"
    path = trainhost.write("exp.toml", CONFIG + "[logger.csv]\n")
    assert "environment 10" in trainhost("run", path).stdout
    assert "config 10" in trainhost("run", path, "--fresh", "--set", "run.plugin_path=first").stdout


def test_a_static_tensor_and_a_thread_local_one_never_spoil_the_exit(trainhost):
    # The scripted task holds both.
    for attempt in range(5):
        run = trainhost.train(SCRIPTED, {"train.steps": 2}, name=f"run-{attempt}")
        assert run.stderr.splitlines()[-1].startswith("finished at step 2")


@pytest.mark.parametrize("thrown", ["int", "own"])
def test_an_optimizer_that_throws_in_its_step_is_named(trainhost, thrown):
    changes = {"optimizer.plugin": "throwing", "optimizer.throw": thrown}
    run = trainhost.train(CONFIG, changes, code=1)
    assert "the optimizer 'throwing' failed in step: " in run.stderr and run.status == "failed"


@pytest.mark.parametrize(
    "call, thrown",
    [
        *((call, "int") for call in ("create", "prepare", "backward", "destroy")),
        *((call, "own") for call in ("create", "loss", "backward", "destroy")),
        ("declare", "std"),
    ],
)
def test_a_plugin_that_throws_is_named_with_the_call(trainhost, call, thrown):
    changes = {"task.scripted.throw_in": call, "task.scripted.throw": thrown}
    run = trainhost.train(SCRIPTED, changes, code=1)
    assert f"the task 'scripted' failed in {call}: " in run.stderr
    if call in ("create", "declare"):
        assert not run.path.exists()
    elif call != "destroy":
        assert run.status == "failed"


def test_a_stack_trace_is_shown_only_on_request(trainhost):
    changes = {"task.scripted.throw_in": "loss", "task.scripted.throw": "aten"}
    quiet = trainhost.train(SCRIPTED, changes, code=1).stderr
    assert "must match the size" in quiet and "frame #" not in quiet
    assert "frame #" in trainhost.train(SCRIPTED, changes, "--verbose", code=1).stderr


def test_an_example_that_the_model_cannot_take_is_blamed_on_its_task(trainhost):
    run = trainhost.train(SCRIPTED, {"task.scripted.bad_token_at": 3}, code=1)
    assert "'scripted' failed in prepare: a sequence has the token 1000000" in run.stderr


def test_list_and_show(trainhost):
    listed = {tuple(line.split()[:2]) for line in trainhost("plugins", "list").stdout.splitlines()}
    assert {("task", "clm"), ("model", "gpt"), ("logger", "jsonl"), ("task", "scripted")} <= listed
    shown = trainhost("plugins", "show", "clm").stdout
    assert 'packing (a string, one of windows|documents|completions; default "windows")' in shown
    assert "batch_size" in shown
    assert "logger jsonl" not in trainhost("plugins", "show", "dataset/jsonl").stdout
    assert "Did you mean 'clm'?" in trainhost("plugins", "show", "clmm", code=2).stderr


def test_a_plugin_s_destructor_function_runs_at_exit(trainhost):
    ending = '__attribute__((destructor)) static void end(void) { fclose(fopen("ended", "w")); }'
    source = trainhost.write("ending.c", f"#include <stdio.h>\n{ending}\n")
    task = ROOT / "plugin_api/examples/focal_loss.c"
    library = compile_plugin(task, trainhost.path / "mine.so", source)
    trainhost.train(CONFIG, {"task.clm.plugin": library})
    assert (trainhost.path / "ended").exists()
