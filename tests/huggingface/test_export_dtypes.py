"""An export's weights in 16 bits."""

import pytest
import tiny
import torch
import transformers
from safetensors.torch import load_file, save_file


@pytest.fixture
def run(trainhost):
    tiny.write_corpus(trainhost)
    run = trainhost.train(tiny.CONFIG, {"train.steps": 1})
    trainhost("export", run, "exact")
    return run


@pytest.mark.parametrize("name, dtype", [("bf16", torch.bfloat16), ("fp16", torch.float16)])
def test_the_weights_are_rounded_and_load_in_their_dtype(trainhost, run, name, dtype):
    trainhost("export", run, "out", "--dtype", name)
    exact, rounded = (
        load_file(trainhost.path / f"{each}/model.safetensors") for each in ("exact", "out")
    )
    torch.testing.assert_close(
        rounded, {key: value.to(dtype) for key, value in exact.items()}, rtol=0, atol=0
    )
    assert transformers.AutoModelForCausalLM.from_pretrained(trainhost.path / "out").dtype == dtype


def test_overflow_and_flags_that_do_not_fit_are_refused(trainhost, run):
    path = trainhost.path / "exact/model.safetensors"
    weights = {name: value.clone() for name, value in load_file(path).items()}
    weights["transformer.h.1.mlp.c_fc.weight"][0, 0] = 7e4
    save_file(weights, path)
    config = trainhost.write("large.toml", tiny.CONFIG.replace('plugin = "gpt"', 'init = "exact"'))
    for words, cause in [
        (["out", "--dtype", "fp16"], "transformer.h.1.mlp.c_fc.weight has values up to 70000"),
        (["out.gguf", "--dtype", "fp16"], "blk.1.ffn_up.weight"),
        (["out", "--dtype", "int8"], "--dtype is one of fp32, bf16, fp16"),
        (["out", "--quantize", "q8_0"], "must end in .gguf"),
        (["out.gguf", "--quantize", "q5_k"], "--quantize is one of q8_0, q4_0"),
        (["out.gguf", "--adapter"], "--adapter writes a folder"),
    ]:
        assert cause in trainhost("export", config, *words, code=2).stderr
        assert not list(trainhost.path.glob("*out*"))
    trainhost("export", config, "out", "--dtype", "bf16")
