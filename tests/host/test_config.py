import pytest
import tomllib
from harness import BUILD, settings
from tiny import CONFIG, assert_bit_equal


def resolved(trainhost, config, *arguments):
    return tomllib.loads(trainhost("check", config, *arguments).stdout)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("steps", "stepz", ":22: train.stepz is an unknown key. Did you mean 'steps'?"),
        ("layers", "layres", ":8: model.layres is an unknown key of the model 'gpt'. Did you"),
        ("batch_size", "eval.baem", ":15: task.clm.eval.baem is an unknown key"),
        ("[optimizer]", "[optimiser]", ":17: optimiser is an unknown table. Did you mean"),
        ("layers = 2", 'layers = "two"', ':8: model.layers must be an integer, not "two"'),
        ("layers = 2", "layers = 2.5", ":8: model.layers must be an integer, not 2.5"),
        ("lr = 1e-2", "lr = nan", ":19: optimizer.lr must be a number, not nan"),
        ("batch_size = 4", "batch_size = 0", ":15: task.clm.batch_size must be in [1, 4e6]"),
        ("batch_size = 4", 'packing = "window"', "Did you mean 'windows'?"),
        ("batch_size = 4", "length = 65", ":15: task.clm.length exceeds the model's context"),
        ("batch_size = 4", "weight = [[5, 1], [5, 0]]", "knots at increasing steps"),
        ("batch_size = 4", "weight = 0", "nothing to train"),
        ("batch_size = 4", 'eval.metrics = ["bleu"]', "gives no answers to score"),
        ("heads = 2", "heads = 3", "heads"),
        ("layers = 2", "layers = ", "refused.toml:8: "),
        ('data = "lines"', 'data = "line"', "there is no [data.line]. Did you mean 'lines'?"),
        ('"train.txt"', '"trian.txt"', "trian.txt, but there is no such file"),
        ('"train.txt"', '"empty.txt"', "empty.txt, which is empty"),
        ('"train.txt"', '"blank.txt"', "data.lines.train has no usable record: 1 blank"),
        ('"train.txt"', '"."', "names the folder"),
        ('"valid.txt"', "1.5", "must be a share between 0 and 1"),
        ('"valid.txt"', "40", "leaves nothing to train on"),
        ('"gpt"', '"gtp"', ":7: [model]: there is no model plugin 'gtp'"),
        ('plugin = "gpt"', "", "model.plugin must be set"),
        ('"gpt"', '"bert"', "task.clm needs a causal decoder, but the model 'bert' is a bidi"),
        ("steps = 10", "", "one of steps, tokens and epochs"),
        ("steps = 10", "steps = 10\nepochs = 1", "one of steps, tokens and epochs"),
        ("[task.clm]", "[task]", "write [task.NAME]"),
        ("[train]", '[eval]\nbest = "valid/clm/los"\n[train]', "Did you mean 'valid/clm/loss'?"),
        ("[data.lines]", 'extends = "refused.toml"\n[data.lines]', "leads in a circle"),
        ("layers = 2", 'freeze = ["nothing.*"]', "matches no parameter"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(trainhost, old, new, message):
    trainhost.write("empty.txt", "")
    trainhost.write("blank.txt", "\n \n")
    assert old in CONFIG
    assert message in trainhost.refuses(CONFIG.replace(old, new))


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "refused.toml is empty"),
        (CONFIG.encode("utf-16-le"), "UTF-16 with no byte order mark"),
        (CONFIG.encode("utf-16")[:-1], "invalid UTF-16LE at byte"),
        ("# caf\xe9".encode("latin-1") + CONFIG.encode(), "refused.toml:1"),
        (b"a = " + b"[" * 100_000, "depth"),
        (b"a" + b".a" * 100_000 + b" = 1", "depth"),
        (b"#" * 17_000_000, "larger than 16.0 MB"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_config_is_named(trainhost, content, message):
    assert message in trainhost.refuses(trainhost.write("refused.toml", content))


def test_a_missing_config_is_named(trainhost):
    assert "no config at gone.toml" in trainhost("run", "gone.toml", code=2).stderr


def test_a_config_gives_the_same_run_however_it_was_saved(trainhost):
    config = CONFIG + "\n[run]\nname = 'caf\xe9 \U0001f600'\n"
    clean = trainhost.train(config.replace("1e-2", "1.0"))
    loose = config.replace("1e-2", "1").replace("\n", "\r\n\r\n").rstrip()
    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        saved = trainhost.write("mes exp\xe9riences.toml", ("\ufeff" + loose).encode(encoding))
        run = trainhost.train(saved, name=encoding)
        assert_bit_equal(run.weights(), clean.weights())
        assert "caf\xe9 \U0001f600" in (run.path / "config.toml").read_text()


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "Usage"),
        (["rnu"], "Did you mean 'run'?"),
        (["run"], "trainhost run EXP.toml"),
        (["run", "exp.toml", "--stop"], "--stop"),
        (["run", "exp.toml", "--stop-after", "soon"], "--stop-after takes an integer"),
        (["run", "exp.toml", "--set", "train.steps"], "KEY=VALUE"),
        (["run", "exp.toml", "--set", "train.step=1"], "--set: train.step is an unknown key"),
        (["eval", "exp.toml"], "no model.init"),
        (["generate", "."], "neither a checkpoint nor a run folder"),
    ],
)
def test_bad_usage_exits_with_2(trainhost, arguments, message):
    trainhost.write("exp.toml", CONFIG)
    assert message in trainhost(*arguments, code=2).stderr


def test_check_prints_every_default_and_the_size_and_makes_no_run(trainhost):
    text = trainhost("check", trainhost.write("exp.toml", CONFIG)).stdout
    config = tomllib.loads(text)
    assert config["run"]["dir"] == str(trainhost.path / "runs/exp")
    assert config["tokenizer"] == {"plugin": "byte"}
    assert config["task"]["clm"]["packing"] == "windows"
    assert not (trainhost.path / "runs").exists()
    count = sum(tensor.size for tensor in trainhost.train(CONFIG).weights().values())
    assert f"# parameters: {count:,}\n" in text
    assert "# memory: " in text and "# device: cpu" in text


def test_extends_merges_tables_and_resolves_paths_where_they_were_written(trainhost):
    base = CONFIG.replace("lr = 1e-2", "lr = 1e-2\nbetas = [0.8, 0.9]")
    trainhost.write("base.toml", base.replace('data = "lines"', "data = {lines = 1}"))
    trainhost.write("sub dír/more.txt", "more\n")
    child = """
        extends = "../base.toml"
        data.more = {plugin = "text", train = "more.txt"}
        task.clm = {data = {more = 2}, batch_tokens = 128}
        model.layers = 3
        optimizer.plugin = "sgd"
        train.epochs = 2
        """
    config = resolved(trainhost, trainhost.write("sub dír/child.toml", child))
    assert (config["model"]["layers"], config["model"]["width"]) == (3, 16)
    assert config["data"]["lines"]["train"] == str(trainhost.path / "train.txt")
    assert config["data"]["more"]["train"] == str(trainhost.path / "sub dír/more.txt")
    assert config["task"]["clm"]["data"] == {"more": 2}
    assert config["optimizer"]["lr"] == 1e-2 and "betas" not in config["optimizer"]
    assert "steps" not in config["train"] and "batch_size" not in config["task"]["clm"]


def test_set_takes_toml_or_a_bare_string_and_paths_from_the_current_folder(trainhost):
    path = trainhost.write("sub/exp.toml", CONFIG)
    assignments = ["data.lines.train=train.txt", "data.lines.valid=3", "train.steps=1e3"]
    assignments += ["optimizer.momentum=0.5", "optimizer.plugin=sgd", "optimizer.lr=1"]
    config = resolved(trainhost, path, *(word for each in assignments for word in ("--set", each)))
    assert config["data"]["lines"]["train"] == str(trainhost.path / "train.txt")
    assert config["train"]["steps"] == 1000
    assert (config["optimizer"]["momentum"], config["optimizer"]["lr"]) == (0.5, 1.0)


def test_the_resolved_config_runs_again_as_it_is(trainhost):
    changes = {"model.dropout": 0.1, "schedule.kind": "wsd", "logger.console.enabled": False}
    first = trainhost.train(CONFIG, changes | {"task.clm.weight": [[0, 1], [10, 0.5]]})
    assert "step 1/" not in first.stderr
    again = trainhost.train(first.path / "config.toml", name="again")
    assert "step 1/" not in again.stderr
    assert_bit_equal(again.weights(), first.weights())
    assert "changed" not in trainhost("run", first.path / "config.toml").stderr


def test_a_run_does_not_overwrite_a_config_in_its_folder(trainhost):
    path = trainhost.write("config.toml", CONFIG)
    assert "overwrite" in trainhost("run", path, *settings({"run.dir": "."}), code=2).stderr
    assert path.read_text() == CONFIG


def test_a_metric_that_does_not_suit_its_task_is_refused_before_step_1(trainhost):
    masked = CONFIG.replace("[task.clm]", "[task.mlm]").replace('"gpt"', '"bert"')
    assert "no column" in trainhost.refuses(masked, {"task.mlm.eval.metrics": ["bleu"]})


def test_two_swapped_letters_are_the_nearest_key(trainhost):
    assert "Did you mean 'length'?" in trainhost.refuses(CONFIG, {"task.clm.lenght": 8})


def test_naming_the_same_plugin_by_path_keeps_its_options(trainhost):
    library = BUILD / "lib/trainhost/model/gpt.so"
    config = trainhost.write("exp.toml", CONFIG)
    printed = trainhost("check", config, "--set", f"model.plugin={library}").stdout
    assert tomllib.loads(printed)["model"]["width"] == 16
