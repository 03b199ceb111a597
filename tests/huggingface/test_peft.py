"""LoRA's adapters, in from Hugging Face's peft and out to it."""

import json
import shutil

import peft
import pytest
import tiny
import torch
import transformers
from huggingface import pretrained
from huggingface.pretrained import TEXTS, assert_same_logits, experiment, load
from huggingface.random_models import save_model, task_of
from huggingface.test_classifiers import save_random
from safetensors.torch import load_file

from plugins.tasks import toys

# The family, its tokenizer, its config, and the adapter's.
ADAPTERS = {
    "llama": ("llama", "Qwen2", {"num_key_value_heads": 2}, {"target_modules": "all-linear"}),
    "rslora": (
        "llama",
        "Qwen2",
        {},
        {"target_modules": ["k_proj", "up_proj", "absent"], "use_rslora": True},
    ),
    "one-layer": (
        "gemma2",
        "Qwen2",
        {"num_key_value_heads": 2, "head_dim": 8},
        {"layers_to_transform": [1]},
    ),
    "gpt2": ("gpt2", "Qwen2", {}, {"target_modules": r".*\.c_(attn|proj)", "fan_in_fan_out": True}),
    "neox": ("gpt_neox", "Qwen2", {}, {"target_modules": ["query_key_value", "dense"]}),
    "phi3": ("phi3", "Qwen2", {}, {"target_modules": "all-linear"}),
    "t5": ("t5", "T5", {}, {"target_modules": "all-linear"}),
    "bart": ("bart", "Bart", {}, {"target_modules": ["q_proj", "v_proj", "fc1", "out_proj"]}),
    "m2m100": ("m2m_100", "M2M100", {}, {"target_modules": "all-linear"}),
    "distilbert": ("distilbert", "DistilBert", {}, {"target_modules": ["q_lin", "lin1"]}),
}
LORA = {"model.lora_rank": 2, "model.lora_alpha": 5, "optimizer.lr": 0.5}


def save_adapter(trainhost, model, **options):
    """With random values in all that it trains."""
    adapted = peft.get_peft_model(model, peft.LoraConfig(r=3, lora_alpha=5, **options))
    for value in adapted.parameters():
        if value.requires_grad:
            value.data += 0.2 * torch.randn_like(value)
    adapted.save_pretrained(trainhost.path / "adapter")
    return trainhost.path / "adapter", adapted.eval()


def exported(trainhost, run, model, *flags):
    trainhost("export", run, "out", "--adapter", *flags)
    return peft.PeftModel.from_pretrained(model, trainhost.path / "out").eval()


def config_of(folder):
    return json.loads((folder / "adapter_config.json").read_text())


@pytest.mark.parametrize("name", ADAPTERS)
def test_an_adapter_comes_in_takes_peft_s_step_and_goes_out(trainhost, name):
    kind, tokenizer_class, options, adapter = ADAPTERS[name]
    base, task = save_model(trainhost, kind, tokenizer_class, options), task_of(kind)
    folder, model = save_adapter(trainhost, load(task, base), **adapter)
    config = experiment(trainhost, folder, task)
    inputs, labels = pretrained.inputs_for(task, pretrained.load_tokenizer(base), model)
    pretrained.write_example(trainhost, task, inputs, labels)
    run = trainhost.train(config, pretrained.ONE_PLAIN_STEP | {f"task.{task}.weight": 0})
    assert "left new" not in run.stderr and "not used" not in run.stderr
    assert f"({model.get_nb_trainable_parameters()[0]:,} trainable)" in run.stderr

    again = exported(trainhost, run, load(task, base))
    assert config_of(trainhost.path / "out")["base_model_name_or_path"] == str(base)
    torch.nn.functional.cross_entropy(model(**inputs).logits[0], labels).backward()
    torch.optim.SGD(model.parameters(), pretrained.ONE_PLAIN_STEP["optimizer.lr"]).step()
    torch.testing.assert_close(again.state_dict(), model.state_dict(), rtol=0, atol=1e-5)
    torch.testing.assert_close(again(**inputs).logits, model(**inputs).logits, rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"modules_to_save": ["lm_head", "embed_tokens", "model.norm"]},
        {"modules_to_save": ["lm_head"]},
        {"target_modules": ["v_proj", "lm_head"]},
    ],
)
def test_what_else_an_adapter_changes_comes_in_and_goes_out(trainhost, options):
    base = save_model(trainhost, "llama", "Qwen2", {"tie_word_embeddings": True})
    tokenizer = pretrained.load_tokenizer(base)
    folder, model = save_adapter(trainhost, load("clm", base), **options)
    config = experiment(trainhost, folder, "clm")
    assert_same_logits(trainhost, config, "clm", tokenizer, model)
    assert_same_logits(
        trainhost, config, "clm", tokenizer, exported(trainhost, config, load("clm", base))
    )


def test_other_settings_merge_an_adapter_and_then_the_base_is_gone(trainhost):
    base = save_model(trainhost, "llama", "Qwen2", {"num_key_value_heads": 2})
    folder, model = save_adapter(trainhost, load("clm", base), target_modules=["q_proj", "k_proj"])
    config = experiment(trainhost, folder, "clm")
    run = trainhost.train(config, {"model.lora_rank": 1, "train.steps": 0})
    assert "merged into the weights" in run.stderr
    assert_same_logits(trainhost, run, "clm", pretrained.load_tokenizer(base), model)
    refusal = trainhost("export", run, "out", "--adapter", code=2).stderr
    assert f"no longer {base} with an adapter" in refusal and "qkv.weight" in refusal
    assert not (trainhost.path / "out").exists()


@pytest.mark.parametrize("tied, padding", [(True, 0), (False, 5)])
def test_new_tokens_and_the_tokenizer_go_with_the_adapter(trainhost, tied, padding):
    base = save_model(trainhost, "llama", "Qwen2", {"tie_word_embeddings": tied})
    tokenizer, model = pretrained.load_tokenizer(base), load("clm", base)
    tokenizer.chat_template = "{{ messages[0].content }}"
    model.resize_token_embeddings(len(tokenizer) + padding)
    for part in (tokenizer, model):
        part.save_pretrained(base)
    pairs = {
        "plugin": "parallel",
        "train": dict.fromkeys(("en", "de"), trainhost.path / "text.txt"),
    }
    grown = {
        "data.pairs": pairs,
        "task.translation": {"data": "pairs", "from": "en", "to": "de", "batch_size": 2},
    }
    run = trainhost.train(experiment(trainhost, base, "clm"), LORA | grown)
    trainhost("export", run, "out", "--adapter")

    out = trainhost.path / "out"
    again = transformers.AutoTokenizer.from_pretrained(out)
    assert len(again) == len(tokenizer) + 1 and again.chat_template == tokenizer.chat_template
    adapted = peft.AutoPeftModelForCausalLM.from_pretrained(out).eval()
    assert_same_logits(trainhost, run, "clm", again, adapted)
    assert_same_logits(trainhost, experiment(trainhost, out, "clm"), "clm", again, adapted)


def test_a_tokenizer_that_went_by_the_model_s_family_is_named(trainhost):
    base = save_model(trainhost, "gpt2", "Qwen2", {})
    (base / "tokenizer_config.json").write_text("{}")
    trainhost(
        "export", trainhost.train(experiment(trainhost, base, "clm"), LORA), "out", "--adapter"
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(trainhost.path / "out")
    assert isinstance(tokenizer, transformers.GPT2Tokenizer)


CLASSIFIER = """
data.rows = {train = "rows.csv", valid = "rows.csv", columns = ["text", "label"]}
task.classification.batch_size = 3
optimizer.lr = 0.02
train.steps = 3
"""


def write_rows(trainhost):
    trainhost.write(
        "rows.csv",
        toys.lines(["text,label", *(f'"{t}",{n}' for t, n in zip(TEXTS, "abc", strict=True))]),
    )


def classifier_loss(model, folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    logits = torch.cat([model(**tokenizer(text, return_tensors="pt")).logits for text in TEXTS])
    return torch.nn.functional.cross_entropy(logits, torch.arange(3)).item()


@pytest.mark.parametrize("family", ["bert", "roberta", "llama"])
def test_a_classifier_s_head_goes_with_the_adapter(trainhost, family):
    model_class = transformers.AutoModelForSequenceClassification
    base = save_random(
        trainhost, family, pretrained.CLASSES["clm" if family == "llama" else "mlm"], "ab"
    )
    write_rows(trainhost)
    run = trainhost.train(CLASSIFIER, {"model.init": base, "model.lora_rank": 2})
    model = exported(trainhost, run, model_class.from_pretrained(base, num_labels=3))
    out = trainhost.path / "out"
    loss = classifier_loss(model, out)
    assert loss == pytest.approx(run.last("valid/classification/loss"), abs=1e-4)
    again = trainhost.train(CLASSIFIER, {"model.init": out, "train.steps": 1}, name="again")
    assert again.series("valid/classification/loss")[0] == pytest.approx(loss, abs=1e-4)


def test_peft_s_own_classifier_comes_in_with_its_adapted_pooler(trainhost):
    model_class = transformers.AutoModelForSequenceClassification
    base = save_random(trainhost, "bert", model_class, "abc")
    options = {"task_type": "SEQ_CLS", "target_modules": ["query", "dense"]}
    folder, model = save_adapter(trainhost, model_class.from_pretrained(base), **options)
    write_rows(trainhost)
    run = trainhost.train(CLASSIFIER, {"model.init": folder, "train.steps": 1})
    loss = run.series("valid/classification/loss")[0]
    assert loss == pytest.approx(classifier_loss(model, base), abs=1e-4)


def test_what_is_not_implemented_is_refused_by_name(trainhost):
    base = save_model(trainhost, "llama", "Qwen2", {"tie_word_embeddings": True})
    for options, name in [
        ({"use_dora": True}, "use_dora"),
        ({"init_lora_weights": "pissa"}, "init_lora_weights"),
        ({"rank_pattern": {"q_proj": 2}}, "rank_pattern"),
        ({"target_modules": ["embed_tokens"]}, "lora_embedding_A"),
        ({"modules_to_save": ["embed_tokens"]}, "modules_to_save"),
    ]:
        folder, _ = save_adapter(trainhost, load("clm", base), **options)
        assert name in trainhost.refuses(experiment(trainhost, folder, "clm"))
    base.rename(trainhost.path / "moved")
    assert "base_model_name_or_path" in trainhost.refuses(experiment(trainhost, folder, "clm"))
    (folder / "adapter_model.safetensors").rename(folder / "adapter_model.bin")
    assert "pickled weights are never loaded" in trainhost.refuses(
        experiment(trainhost, folder, "clm")
    )


def test_an_export_finds_its_base_or_says_why_not(trainhost):
    base = save_model(trainhost, "llama", "Qwen2", {})
    config = experiment(trainhost, base, "clm")
    first = trainhost.train(config, LORA | {"model.lora_fused": True}, name="first")
    run = trainhost.train(config, {"model.init": first.path, "model.zero_init_outputs": True})
    tokenizer = pretrained.load_tokenizer(base)
    assert_same_logits(
        trainhost, run, "clm", tokenizer, exported(trainhost, run, load("clm", base))
    )

    def refusal(changes):
        other = trainhost.train(config, changes, "--fresh", name="other")
        return trainhost("export", other, "none", "--adapter", code=2).stderr

    assert "has no adapters" in refusal({})
    assert "model.rotary_base is 99" in refusal(LORA | {"model.rotary_base": 99})
    tiny.write_corpus(trainhost)
    scratch = trainhost.train(tiny.CONFIG, LORA | {"train.steps": 1}, name="scratch")
    assert "began from none" in trainhost("export", scratch, "none", "--adapter", code=2).stderr
    moved = shutil.move(base, trainhost.path / "moved")
    assert "--base" in trainhost("export", run, "none", "--adapter", code=2).stderr
    trainhost("export", run, "found", "--adapter", "--base", moved, "--dtype", "bf16")
    assert config_of(trainhost.path / "found")["base_model_name_or_path"] == str(moved)
    tensors = load_file(trainhost.path / "found/adapter_model.safetensors")
    assert {each.dtype for each in tensors.values()} == {torch.bfloat16}
