"""The model `exported`, against the PyTorch modules that it was exported from."""

import json
import random
import sys
import zipfile

import mutation
import pytest
import tiny
import torch
import transformers.activations
from harness import ROOT
from parallel import meshes
from plugins.models.probing import probe, sequence
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint, checkpoint_sequential

sys.path.append(str(ROOT / "tools/benchmark"))
import exported_modules as modules

CONFIG = """
[data.lines]
plugin = "text"
train = "train.txt"
valid = "valid.txt"

[model]
plugin = "exported"

[task.clm]
batch_size = 4
packing = "documents"

[optimizer]
lr = 1e-2

[train]
steps = 8
log_every = 1
"""
MODULES = {
    "gpt": modules.Gpt,
    "dropout": lambda: modules.Gpt(dropout=0.2),
    "olmo": modules.Olmo,
    "experts": modules.Experts,
    "convolutional": modules.Convolutional,
    "bidirectional": lambda: modules.Convolutional(causal=False),
    # It is causal, but padding would change it.
    "by length": lambda: Wrapped(lambda _, x: x / x.size(1)),
    "straight through": lambda: Wrapped(lambda _, x: x + (x.round() - x).detach()),
    "indirect": lambda: Indirect(),
}


def make(name):
    torch.manual_seed(1)
    return MODULES[name]()


@pytest.fixture(scope="module")
def file_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")

    def exported(name):
        path = folder / f"{name}.pt2"
        return str(path if path.exists() else modules.export(make(name), path))

    return exported


@pytest.fixture(autouse=True)
def corpus(trainhost):
    tiny.write_corpus(trainhost)


def stored_buffers(module):
    return dict(module.named_buffers()).keys() & module.state_dict().keys()


@pytest.mark.parametrize("name", sorted(MODULES.keys() - {"dropout"}))
def test_the_loss_and_every_gradient_are_those_of_each_sequence_alone(trainhost, file_of, name):
    causal = name != "bidirectional"
    examples = [[sequence(length, i, causal)] for i, length in enumerate((1, 9, 40, 33, 9))]
    changes = {"optimizer.plugin": "sgd", "optimizer.lr": 1.0, "train.steps": 1}
    model = {"plugin": "exported", "file": file_of(name)}
    run = probe(trainhost, model, examples, changes | {"task.probe.report": ""})

    module = make(name)
    logits = torch.cat([module(torch.tensor([each["tokens"]]))[0] for [each] in examples])
    labels = torch.tensor([label for [each] in examples for label in each["labels"]])
    loss = F.cross_entropy(logits, labels, ignore_index=-1)
    loss.backward()
    assert run.last("train/loss") == pytest.approx(loss.item(), abs=1e-5)
    after = run.weights()
    assert after.keys() == (dict(module.named_parameters()).keys() | stored_buffers(module))
    for key, before in module.named_parameters():
        gradient = before.detach() - torch.from_numpy(after[key])
        torch.testing.assert_close(gradient, before.grad, atol=1e-5, rtol=0, msg=key)


@pytest.mark.parametrize("name", ["dropout", "olmo", "experts"])
def test_a_run_resumes_bit_for_bit_with_or_without_recomputation(trainhost, file_of, name):
    changes = {"model.file": file_of(name)}
    whole = trainhost.train(CONFIG, changes, name="whole")
    assert whole.last("train/loss") < whole.series("train/loss")[1] - 0.3
    trainhost.train(CONFIG, changes, "--stop-after", 3)
    resumed = trainhost.train(CONFIG, changes | {"train.recompute": True})
    tiny.assert_bit_equal(resumed.weights(), whole.weights())


def test_the_default_rate_suits_the_module_s_weights(trainhost, file_of):
    config = CONFIG.replace("lr = 1e-2", "")
    assert (
        "learning rate  0.001"
        in trainhost.train(config, {"model.file": file_of("gpt")}, name="new").stderr
    )
    assert "optimizer.lr must be set" in trainhost.refuses(
        config, {"model.file": file_of("experts")}
    )

    module = make("gpt")
    module(torch.arange(8)[None]).square().sum().backward()
    torch.optim.Adam(module.parameters()).step()
    changes = {"model.file": str(modules.export(module, trainhost.path / "trained.pt2"))}
    whole = trainhost.train(config, changes, name="whole")
    assert "learning rate  2e-05" in whole.stderr
    trainhost.train(config, changes, "--stop-after", 3)
    tiny.assert_bit_equal(trainhost.train(config, changes).weights(), whole.weights())


def test_a_vector_that_is_no_norm_s_gain_does_not_look_pretrained(trainhost):
    module = Wrapped(lambda module, x: x * module.decay)
    module.decay = nn.Parameter(torch.rand(modules.VOCABULARY))
    changes = {"model.file": modules.export(module, trainhost.path / "decay.pt2")}
    assert "optimizer.lr must be set" in trainhost.refuses(CONFIG.replace("lr = 1e-2", ""), changes)


def test_dropout_is_on_only_in_training(trainhost, file_of):
    changes = {"train.steps": 1, "optimizer.lr": 1e-30}
    plain = trainhost.train(CONFIG, changes | {"model.file": file_of("gpt")}, name="plain")
    dropped = trainhost.train(CONFIG, changes | {"model.file": file_of("dropout")})
    assert dropped.last("train/loss") != plain.last("train/loss")
    assert dropped.last("valid/clm/loss") == plain.last("valid/clm/loss")


@pytest.mark.parametrize(
    "name, mesh",
    [
        ("gpt", {"data": 2}),
        ("gpt", {"data": 2, "zero": 3}),
        ("gpt", {"pipeline": 3}),
        ("olmo", {"pipeline": 2}),
    ],
    ids=["data", "zero3", "pipeline", "olmo-pipeline"],
)
def test_layers_become_blocks_that_a_mesh_divides(trainhost, file_of, name, mesh):
    changes = meshes.SGD | {"model.file": file_of(name), "train.steps": 4}
    alone = meshes.train(trainhost, CONFIG, changes, {})
    meshes.assert_same(meshes.train(trainhost, CONFIG, changes, mesh), alone)


@pytest.mark.parametrize("name", ["olmo", "convolutional"])
def test_bf16_stays_near_fp32(trainhost, file_of, name):
    changes = {"model.file": file_of(name), "train.steps": 3}
    exact = trainhost.train(CONFIG, changes, name="exact").last("train/loss")
    rounded = trainhost.train(CONFIG, changes | {"train.precision": "bf16"}).last("train/loss")
    assert rounded != exact and rounded == pytest.approx(exact, abs=0.02)


def test_the_module_loads_the_export_strictly_and_generates_the_same(trainhost, file_of):
    run = trainhost.train(CONFIG, {"model.file": file_of("gpt"), "train.steps": 40})
    trainhost("export", run, "out")
    module = modules.Gpt()
    module.load_state_dict(load_file(trainhost.path / "out/model.safetensors"))
    assert torch.equal(module.head.weight, torch.from_numpy(run.weights()["tokens.weight"]))

    ids = [256, *b"the ca"]  # A document follows the end of another.
    for _ in range(5):
        ids.append(module(torch.tensor([ids]))[0, -1, :257].argmax().item())
    answer = trainhost("generate", run, "--jsonl", "--max-tokens", 5, stdin='"the ca"')
    assert json.loads(answer.stdout)["text"] == bytes(ids[-5:]).decode()


def test_mlm_takes_a_bidirectional_module_and_clm_does_not(trainhost, file_of):
    changes = {"model.file": file_of("bidirectional")}
    run = trainhost.train(CONFIG.replace("clm", "mlm"), changes | {"train.steps": 30})
    assert run.last("valid/mlm/loss") < 4
    assert "causal" in trainhost.refuses(CONFIG, changes)


def test_sft_and_then_dpo_against_the_frozen_module(trainhost, file_of):
    rows = [{"prompt": word, "chosen": "yes", "rejected": "no"} for word in tiny.WORDS]
    trainhost.write("pairs.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    rows = [{"prompt": word, "completion": "yes or no"} for word in tiny.WORDS]
    trainhost.write("chats.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    config = (
        '[data.rows]\ntrain = "{}"\n[task.{}]\nbatch_size = 5\n[train]\nsteps = 10\nlog_every = 1'
    )
    model = {"model.plugin": "exported", "model.file": file_of("gpt"), "optimizer.lr": 1e-2}
    tuned = trainhost.train(config.format("chats.jsonl", "sft"), model, name="tuned")
    assert tuned.last("train/loss") < tuned.series("train/loss")[1] - 1
    start = {"model.init": str(tuned.path), "optimizer.lr": 1e-2}
    losses = trainhost.train(config.format("pairs.jsonl", "dpo"), start).series("train/loss")
    assert losses[1] == pytest.approx(0.6931, abs=1e-4) and losses[10] < 0.6

    named = start | {"frozen.reference.init": str(tuned.path)}
    again = trainhost.train(config.format("pairs.jsonl", "dpo"), named, name="named")
    assert again.series("train/loss") == pytest.approx(losses)

    # Without a run to start from, the reference is the module's own weights.
    pairs = config.format("pairs.jsonl", "dpo")
    model["model.file"] = modules.export(make("gpt"), trainhost.path / "own.pt2")
    losses = trainhost.train(pairs, model, name="own").series("train/loss")
    assert losses[1] == pytest.approx(0.6931, abs=1e-4) and losses[10] < 0.6


def test_a_run_opens_only_with_the_file_that_it_was_trained_with(trainhost):
    file = trainhost.path / "module.pt2"
    changes = {"model.file": modules.export(Wrapped(lambda _, x: x * 2), file)}
    run = trainhost.train(CONFIG, changes)
    modules.export(Wrapped(lambda _, x: x * 2), file)
    assert "is not the file that" in trainhost("eval", run, code=2).stderr
    # The way out that the message gives.
    changes |= {"model.init": run.path, "train.steps": 0}
    again = trainhost.train(CONFIG, changes, name="again")
    assert again.last("valid/clm/loss") == run.last("valid/clm/loss")


def test_what_a_warm_start_lacks_is_the_module_s_own_unless_a_rule_draws_it(trainhost, file_of):
    first = trainhost.train(CONFIG, {"model.file": file_of("gpt")}, name="first")
    module = modules.Gpt(layers=4)
    changes = {"model.file": modules.export(module, trainhost.path / "deeper.pt2")}
    changes |= {"model.init": first.path, "train.steps": 0}
    changes |= {"model.init_rules": {"*.out.weight": {"constant": 2}}}
    weights = trainhost.train(CONFIG, changes).weights()
    assert (weights.pop("layers.3.out.weight") == 2).all()
    expected = {key: value.numpy() for key, value in module.state_dict().items()} | first.weights()
    tiny.assert_bit_equal(weights, {key: expected[key] for key in weights})


def with_buffers(seed):
    torch.manual_seed(seed)
    module = Wrapped(lambda module, x: (x * module.gains + module.mask.exp())[..., module.order])
    module.register_buffer("gains", torch.randn(modules.VOCABULARY))
    module.register_buffer("order", torch.randperm(modules.VOCABULARY))
    module.register_buffer("mask", torch.full([modules.VOCABULARY], -torch.inf))
    module.register_buffer("empty", torch.zeros(0))
    return module


def test_buffers_stay_as_they_are_and_go_with_the_weights(trainhost):
    old, new = (modules.export(with_buffers(i), trainhost.path / f"{i}.pt2") for i in (1, 2))
    changes = {"train.precision": "bf16", "train.average": 0.5}
    changes |= {"checkpoint.every": 4, "checkpoint.keep": 2}
    first = trainhost.train(CONFIG, changes | {"model.file": old}, name="first")
    changes |= {"model.file": new, "model.init": first.path, "train.steps": 0}
    moved = trainhost.train(CONFIG, changes)
    assert moved.last("valid/clm/loss") == first.last("valid/clm/loss")
    for name, words in {"moved": [moved], "mean": [first, "--average", 2]}.items():
        trainhost("export", words[0], name, *words[1:])
        module = with_buffers(2)
        module.load_state_dict(load_file(trainhost.path / name / "model.safetensors"))
        for key, buffer in with_buffers(1).named_buffers():
            assert torch.equal(module.get_buffer(key), buffer), key


@pytest.mark.parametrize("values", [torch.tensor([1j]), torch.tensor([2**24 + 1])], ids=str)
def test_a_buffer_that_could_not_be_saved_is_refused_before_training(trainhost, values):
    module = Wrapped(lambda _, x: x)
    module.register_buffer("table", values)
    file = modules.export(module, trainhost.path / "table.pt2")
    assert "'table', which float32 cannot hold" in trainhost.refuses(CONFIG, {"model.file": file})


def test_a_parameter_without_requires_grad_stays(trainhost):
    module = make("gpt")
    module.layers[1].requires_grad_(False)
    file = modules.export(module, trainhost.path / "frozen.pt2")
    weights = trainhost.train(CONFIG, {"model.file": file}).weights()
    for key, before in module.named_parameters():
        assert torch.equal(before, torch.from_numpy(weights[key])) != before.requires_grad, key


class StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x.round()

    @staticmethod
    def backward(_, gradient):
        return gradient


def test_a_backward_pass_that_the_export_drops_is_refused(trainhost):
    class Rounding(Wrapped):
        def forward(self, input_ids):
            return StraightThrough.apply(self.tokens(input_ids))

    file = modules.export(Rounding(None), trainhost.path / "rounding.pt2")
    assert "StraightThrough.apply(" in trainhost.refuses(CONFIG, {"model.file": file})


rounded = StraightThrough.apply


class Quantised(nn.Linear):
    def forward(self, x):
        return super().forward(rounded(x))


class Halved(nn.Linear):
    def forward(self, x):
        return super().forward(x) / 2


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("place", ["helper", "beside a call of forward"])
def test_so_is_one_that_is_called_through_an_alias(trainhost, strict, place):
    size = modules.VOCABULARY
    module = nn.Sequential(nn.Embedding(size, 8), Quantised(8, size))
    if place == "helper":
        module = Wrapped(lambda _, x: rounded(x))
    file = modules.export(module, trainhost.path / "rounding.pt2", strict=strict)
    message = trainhost.refuses(CONFIG, {"model.file": file})
    line = StraightThrough.forward.__code__.co_firstlineno + 2
    assert "autograd.Function" in message and f'test_exported.py", line {line}' in message


def test_a_strict_export_is_taken(trainhost):
    file = modules.export(make("gpt"), trainhost.path / "strict.pt2", strict=True)
    run = trainhost.train(CONFIG, {"model.file": file})
    assert run.last("train/loss") < run.series("train/loss")[1] - 0.3


class Indirect(Halved):
    """It reaches `forward` functions that are no submodule's, and no autograd.Function's."""

    def __init__(self):
        super().__init__(16, 16)
        self.tokens = nn.Embedding(modules.VOCABULARY, 16)
        self.layers = nn.Sequential(*(Halved(16, 16) for _ in range(3)))

    def forward(self, input_ids):
        x = nn.GELU()(super().forward(self.tokens(input_ids)))
        x = transformers.activations.gelu(self.layers[:2](x))
        x = checkpoint_sequential(self.layers, 2, x, use_reentrant=False)
        return F.linear(x, self.tokens.weight)


def banning_one(logits):
    return logits.masked_fill(torch.arange(modules.VOCABULARY) == 5, -1e9)


class Wrapped(nn.Module):
    def __init__(self, change):
        super().__init__()
        self.tokens, self.change = nn.Embedding(modules.VOCABULARY, modules.VOCABULARY), change
        self.register_buffer("count", torch.zeros(1))

    def forward(self, input_ids):
        return self.change(self, self.tokens(input_ids))


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda _, x: x - x.mean(0), "other rows of the batch"),
        (lambda _, x: x.cumsum(0), "other rows of the batch"),
        (lambda _, x: banning_one(x - x.mean(0)), "other rows of the batch"),
        (lambda _, x: banning_one(x - x.mean(1, keepdim=True)), "causal"),
        (lambda _, x: F.batch_norm(x.mT, None, None, training=True).mT, "aten.batch_norm"),
        (lambda _, x: torch.autocast("cpu")(torch.tanh)(x), "set train.precision"),
        (lambda _, x: x + torch.rand_like(x), "aten.rand_like"),
        (lambda _, x: (x, x + 1), "2 outputs"),
        (lambda _, x: x.sum(1), "[batch, time, vocabulary]"),
        (lambda _, x: x[:, :, :100], "logits for 100 tokens"),
        (lambda _, x: x.repeat(1, 1, 5), "Give the run its tokenizer"),
        (lambda module, x: x + module.count.add_(1), "changes count in place"),
        (lambda _, x: checkpoint(torch.tanh, x, use_reentrant=True), "set train.recompute"),
    ],
    ids=[
        "leak",
        "leak from earlier rows",
        "leak beside a masked logit",
        "later tokens beside a masked logit",
        "batch norm",
        "autocast",
        "noise",
        "tuple",
        "pooled",
        "vocabulary",
        "tokenizer",
        "state",
        "reentrant checkpoint",
    ],
)
def test_a_module_that_cannot_be_trained_is_refused(trainhost, change, cause):
    file = modules.export(Wrapped(change), trainhost.path / "wrapped.pt2")
    assert cause in trainhost.refuses(CONFIG, {"model.file": str(file)})


@pytest.mark.parametrize(
    "shape, cause",
    [
        ({0: torch.export.Dim.DYNAMIC}, "time axis is fixed at 9"),
        ({1: torch.export.Dim.DYNAMIC}, "batch axis is fixed at 2"),
        ({0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}, "model.context must be set"),
    ],
)
def test_the_axes_must_be_dynamic_and_the_context_known(trainhost, shape, cause):
    example = (torch.zeros(2, 9, dtype=torch.long),)
    program = torch.export.export(Wrapped(lambda _, x: x), example, dynamic_shapes=(shape,))
    torch.export.save(program, trainhost.path / "fixed.pt2")
    assert cause in trainhost.refuses(CONFIG, {"model.file": "fixed.pt2"})


def test_a_graph_that_holds_for_only_some_lengths_is_refused(trainhost):
    module = Wrapped(lambda _, x: x * 2 if x.size(1) % 4 else x)
    example, dynamic = torch.zeros(2, 9, dtype=torch.long), torch.export.Dim.DYNAMIC
    program = torch.export.export(module, (example,), dynamic_shapes=((dynamic, dynamic),))
    torch.export.save(program, trainhost.path / "guarded.pt2")
    assert "% 4) != 0" in trainhost.refuses(CONFIG, {"model.file": "guarded.pt2"})


def test_16_bit_parameters_are_refused(trainhost):
    file = modules.export(make("gpt").bfloat16(), trainhost.path / "narrow.pt2")
    assert "module.float()" in trainhost.refuses(CONFIG, {"model.file": str(file)})


def rewritten(source, destination, ending, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(destination, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name.endswith(ending) else old.read(name))
    return str(destination)


@pytest.mark.parametrize(
    "ending, old, new, cause",
    [
        ("model.json", "aten.gelu.default", "aten.from_file.default", "aten.from_file.default"),
        ("model.json", "aten.gelu.default", "aten._unsafe_index.Tensor", "aten._unsafe_index"),
        ("model.json", "aten.gelu.default", "mine.gelu.default", "torch.ops.mine.gelu.default"),
        ("model.json", '"major": 8', '"major": 9', "schema version is 9."),
        ("weights_config.json", '"use_pickle": false', '"use_pickle": true', "is pickled"),
        (
            "weights_config.json",
            '"storage_offset": {"as_int": 0',
            '"storage_offset": {"as_int": 9',
            "out of bounds",
        ),
    ],
)
def test_a_foreign_file_is_refused_by_name(trainhost, file_of, ending, old, new, cause):
    def change(text):
        return text.decode().replace(old, new)

    file = rewritten(file_of("gpt"), trainhost.path / "changed.pt2", ending, change)
    assert cause in trainhost.refuses(CONFIG, {"model.file": file})


def test_the_pickled_sample_is_never_read(trainhost, file_of):
    file = rewritten(file_of("gpt"), trainhost.path / "changed.pt2", "model.pt", lambda _: b"junk")
    trainhost("check", trainhost.write("run.toml", CONFIG), f"--set=model.file={file}")


def test_a_damaged_file_is_read_or_refused(trainhost, file_of, request):
    dice = random.Random(1)

    def in_json(text):
        document = json.loads(text)
        if "graph_module" not in document or dice.random() < 0.2:
            return json.dumps(mutation.mutated(document, dice))
        # Nearly all that matters lies deep in the nodes.
        node = dice.choice(document["graph_module"]["graph"]["nodes"])
        key = dice.choice(["inputs", "inputs", "outputs"])
        node[key] = mutation.mutated(node[key], dice)
        return json.dumps(document)

    config = trainhost.write("run.toml", CONFIG)
    path = trainhost.path / "damaged.pt2"
    outcomes = set()
    for _ in range(request.config.getoption("mutations")):
        ending = dice.choice(
            ["model.json", "model.json", "model.json", "weights_config.json", "zip"]
        )
        rewritten(file_of("gpt"), path, ending, in_json)
        if ending == "zip":  # Its directory is at its end.
            content = bytearray(path.read_bytes())
            for _ in range(8):
                content[-dice.randrange(1, 4000)] = dice.randrange(256)
            path.write_bytes(content)
        outcomes.add(mutation.outcome(trainhost, "check", config, f"--set=model.file={path}"))
    assert 2 in outcomes
