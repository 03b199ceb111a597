"""Tiny chat models with real templates, and conversations as transformers sees them."""

import importlib.util
import json
import re
from pathlib import Path

import tokenizers
import torch
import transformers

TEMPLATES = Path(importlib.util.find_spec("trl").origin).parent / "chat_templates"
MARKER = r"<\|[a-z_]+\|>|<(?:start|end)_of_turn>|\[/?[A-Z_]+\]"

CONFIG = """\
[data.chats]
train = "chats.jsonl"
valid = "chats.jsonl"

[model]
init = "base"

[task.sft]

[train]
steps = 0
"""


def turn(role, content, **more):
    return {"role": role, "content": content, **more}


def template(name):
    return (TEMPLATES / f"{name}.jinja").read_text()


def write_rows(trainhost, rows, name="chats.jsonl"):
    return trainhost.write(name, "".join(json.dumps(row) + "\n" for row in rows))


def write_model(trainhost, chat_template, *, strips=False, context=2048):
    """A random Llama, whose tokenizer has bytes, a few merges and the template's markers."""
    pipeline = tokenizers.Tokenizer(tokenizers.models.BPE())
    pipeline.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    pipeline.decoder = tokenizers.decoders.ByteLevel()
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False)
    pipeline.train_from_iterator(["assistant user Hello there. Fine\n\n\n\n"], trainer)
    markers = sorted(set(re.findall(MARKER, chat_template or "")))
    pipeline.add_special_tokens(
        ["<s>", "</s>", *(tokenizers.AddedToken(each, rstrip=strips) for each in markers)]
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=pipeline, bos_token="<s>", eos_token="</s>", chat_template=chat_template
    )
    torch.manual_seed(1)
    model = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(
            vocab_size=len(tokenizer),
            hidden_size=32,
            intermediate_size=64,
            num_hidden_layers=2,
            num_attention_heads=2,
            max_position_embeddings=context,
            initializer_range=0.3,
            bos_token_id=tokenizer.bos_token_id,
            eos_token_id=tokenizer.eos_token_id,
        )
    )
    for each in (tokenizer, model):
        each.save_pretrained(trainhost.path / "base")
    return tokenizer, model.eval()


def examples(trainhost, config=CONFIG, *flags, count=99):
    """The texts that `check --examples` shows, with their marks."""
    output = trainhost("check", trainhost.write("exp.toml", config), "--examples", count, *flags)
    found = re.findall(r"^# \w+, example \d+: .*\n((?:#   .*\n)+)", output.stdout, re.MULTILINE)
    return [re.sub("^#   ", "", text[:-1], flags=re.MULTILINE) for text in found]


def trained(example):
    return re.findall("⟦(.*?)⟧", example, re.DOTALL)


@torch.no_grad()
def summed_loss(tokenizer, model, row, answers):
    """Of the row alone, on the tokens that overlap each of the answers. Also their count."""
    text = tokenizer.apply_chat_template(row["messages"], tools=row.get("tools"), tokenize=False)
    encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    spans, end = [], 0
    for answer in answers:
        begin = text.index(answer, end)
        spans.append((begin, end := begin + len(answer)))
    labels = [
        token if any(start < end and stop > begin for begin, end in spans) else -100
        for token, (start, stop) in zip(encoded.input_ids, encoded.offset_mapping, strict=True)
    ]
    count = sum(label != -100 for label in labels)
    loss = model(torch.tensor([encoded.input_ids]), labels=torch.tensor([labels])).loss
    return loss.item() * count, count


def greedy_reply(tokenizer, model, messages, tokens=12, **options):
    inputs = tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt"
    )
    found = model.generate(**inputs, max_new_tokens=tokens, do_sample=False, **options)
    new = found[0, inputs["input_ids"].size(1) :].tolist()
    ends = options.get("eos_token_id", model.generation_config.eos_token_id)
    if new[-1] in (ends if isinstance(ends, list) else [ends]):
        new.pop()
    return tokenizer.decode(new, clean_up_tokenization_spaces=False)
