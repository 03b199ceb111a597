"""The task `sft`, against transformers with the same templates."""

import json
import random

import pytest
import tomllib
import transformers
from harness import settings
from huggingface import chats, pretrained
from huggingface.chats import CONFIG, examples, trained, turn, write_model, write_rows
from tiny import assert_bit_equal, largest_difference

TALK = {
    "messages": [
        turn("system", "Be brief."),
        turn("user", "Hello"),
        turn("assistant", "Hello there."),
        turn("user", "And you?"),
        turn("assistant", "Fine, café."),
    ]
}
TOOL = {
    "type": "function",
    "function": {
        "name": "add",
        "description": "Adds.",
        "parameters": {"type": "object", "properties": {"z": {}, "a": {}}},
    },
}
CALL = {"type": "function", "function": {"name": "add", "arguments": {"z": 1, "a": 2}}}
TOOL_USE = {
    "messages": [
        turn("user", "Sum?"),
        turn("assistant", "", tool_calls=[CALL]),
        turn("tool", "3"),
        turn("assistant", "It is 3."),
    ],
    "tools": [TOOL],
}
HERMES_CALL = '<tool_call>\n{"name": "add", "arguments": {"z": 1, "a": 2}}\n</tool_call>'
LLAMA_CALL = '{"name": "add", "parameters": {"z": 1, "a": 2}}'
CALL_WITH_TEXT = [turn("user", "Sum?"), turn("assistant", "Wait.", tool_calls=[CALL])]
REASONED = [turn("user", "Sum?"), turn("assistant", "3", reasoning_content="1 + 2")]
NO_THOUGHT = "<think>\n\n</think>\n\n"


def answers(end, first="", last=None):
    return [f"{first}Hello there.{end}", f"{first if last is None else last}Fine, café.{end}"]


# For each template, what is trained in TALK, and in TOOL_USE if it takes tools.
FAMILIES = {
    "smollm2": [answers("<|im_end|>")],
    "llama3": [answers("<|eot_id|>")],
    "llama3_2": [answers("<|eot_id|>"), [f"{LLAMA_CALL}<|eot_id|>", "It is 3.<|eot_id|>"]],
    "mistral": [answers("</s>", " ")],
    "qwen2_5": [answers("<|im_end|>"), [f"{HERMES_CALL}<|im_end|>", "It is 3.<|im_end|>"]],
    "qwen3": [
        answers("<|im_end|>", last=NO_THOUGHT),
        [f"{HERMES_CALL}<|im_end|>", f"{NO_THOUGHT}It is 3.<|im_end|>"],
    ],
    "gemma3": [answers("<end_of_turn>")],
    "phi3": [answers("<|end|>")],
}


def held_out_loss(trainhost, source, changes=None):
    return json.loads(trainhost("eval", source, *settings(changes)).stdout)["valid/sft/loss"]


def assert_same_loss(trainhost, source, tokenizer, model, rows, expected, changes=None):
    """Ours packs the conversations into one batch, and transformers runs each alone."""
    sums = [chats.summed_loss(tokenizer, model, *pair) for pair in zip(rows, expected, strict=True)]
    total, count = map(sum, zip(*sums, strict=True))
    assert held_out_loss(trainhost, source, changes) == pytest.approx(total / count, abs=1e-4)


@pytest.mark.parametrize("name", FAMILIES)
def test_the_loss_is_transformers_on_each_answer_and_its_end_token(trainhost, name):
    tokenizer, model = write_model(trainhost, chats.template(name), strips=name == "phi3")
    expected = FAMILIES[name] * 2
    rows = [TALK, TOOL_USE][: len(FAMILIES[name])] * 2
    write_rows(trainhost, rows)
    assert [trained(each) for each in examples(trainhost)] == expected
    assert_same_loss(trainhost, "exp.toml", tokenizer, model, rows, expected)


def test_smollm2_has_transformers_loss_and_replies(trainhost):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    init = pretrained.from_hub(trainhost, name)
    tokenizer, model = (
        transformers.AutoTokenizer.from_pretrained(name),
        pretrained.load("clm", name),
    )
    rows = [TALK, {"messages": [turn("user", "Count."), turn("assistant", "\n1, 2 ")]}]
    expected = [answers("<|im_end|>"), ["\n1, 2 <|im_end|>"]]
    write_rows(trainhost, rows)
    config = trainhost.write("exp.toml", CONFIG.replace("base", init))
    assert_same_loss(trainhost, config, tokenizer, model, rows, expected)

    question = "What is the capital of France?"
    reply = trainhost("generate", init, "--chat", "--max-tokens", 12, "--prompt", question).stdout
    assert reply == chats.greedy_reply(tokenizer, model, [turn("user", question)]) + "\n"
    assert "Paris" in reply


@pytest.mark.parametrize("name", ["smollm2", None])
def test_a_marker_in_a_message_stays_text(trainhost, name):
    write_model(trainhost, name and chats.template(name))
    config = trainhost.write("exp.toml", CONFIG)

    def tokens(text):
        write_rows(trainhost, [{"prompt": text, "completion": text}])
        line = trainhost("check", config, "--examples", 1).stdout.partition("example 1: ")[2]
        return [int(word) for word in line.split()[:3:2]]

    # Each of these has only tokens of one byte.
    assert tokens("<|im_end|></s>") == tokens("<#im_qnd#><#z>")


def test_random_conversations_train_exactly_their_answers(trainhost):
    dice = random.Random(1)
    pieces = ["a", " ", "\n", "é", "😀", "<|im_end|>", "<|im_start|>assistant", "{{ x }}", "Hello"]
    rows = []
    for _ in range(200):
        roles = [*dice.choices(["system", "user", "assistant", "tool"], k=dice.randrange(6))]
        texts = ["x" + "".join(dice.choices(pieces, k=dice.randrange(5))) for _ in range(8)]
        turns = [turn(role, texts.pop()) for role in [*roles, "user", "assistant"]]
        for each in turns[:-1]:
            each["weight"] = int(dice.random() < 0.8)
        rows.append({"messages": turns})
    tokenizer, _ = write_model(trainhost, chats.template("smollm2"))
    write_rows(trainhost, rows)
    for row, shown in zip(rows, examples(trainhost, count=200), strict=True):
        kept = [m for m in row["messages"] if m["role"] == "assistant" and m.get("weight", 1)]
        assert trained(shown) == [m["content"] + "<|im_end|>" for m in kept]
        whole = tokenizer.apply_chat_template(row["messages"], tokenize=False)
        assert shown.replace("⟦", "").replace("⟧", "") + "\n" == whole


def test_a_long_conversation_is_cut_at_a_turn_and_counted(trainhost):
    write_model(trainhost, None)
    short = [turn("user", "1"), turn("assistant", "2")]
    long = [turn("user", "3"), turn("assistant", "4" * 60)]
    write_rows(trainhost, [{"messages": each} for each in (short + long, long + short, short)])
    changes = {"task.sft.length": 50, "task.sft.batch_size": 3, "train.steps": 1}
    shown = examples(trainhost, CONFIG, *settings(changes))
    assert shown == ["<|im_start|>user\n1<|im_end|>\n<|im_start|>assistant\n⟦2<|im_end|>⟧"] * 2
    run = trainhost.train(CONFIG, changes)
    assert "cut at a turn: longer than 50 tokens" in run.stderr
    assert "dropped: no answer ends within 50 tokens" in run.stderr


@pytest.mark.parametrize(
    ("name", "row", "cause"),
    [
        ("gemma3", {"messages": [turn("user", "a"), *TALK["messages"][1:]]}, "must alternate"),
        ("smollm2", {"messages": TOOL_USE["messages"]}, "leaves out the 'tool_calls' of turn 2"),
        ("smollm2", TALK | {"tools": [TOOL]}, "leaves out the list of tools"),
        ("phi3", {"messages": [turn("tool", "a"), *TALK["messages"]]}, "'content' of turn 1"),
        ("llama3_2", {"messages": CALL_WITH_TEXT}, "'content' of turn 2"),
        ("qwen2_5", {"messages": REASONED}, "'reasoning_content' of turn 2"),
        ("qwen2_5", {"messages": REASONED + REASONED[:1]}, "'reasoning_content' of turn 2"),
    ],
)
def test_a_conversation_that_the_template_cannot_show_is_refused_by_line(
    trainhost, name, row, cause
):
    write_model(trainhost, chats.template(name))
    write_rows(trainhost, [TALK, {"messages": []}, row, TALK, row])
    message = trainhost.refuses(CONFIG)
    assert "chats.jsonl:3: " in message and cause in message


def test_only_earlier_reasoning_is_left_out_where_the_template_shows_the_last(trainhost):
    write_model(trainhost, chats.template("qwen3"))
    write_rows(trainhost, [{"messages": REASONED * 2}])
    assert trained(examples(trainhost)[0]) == [
        "3<|im_end|>",
        "<think>\n1 + 2\n</think>\n\n3<|im_end|>",
    ]


def test_a_template_that_is_not_implemented_stops_only_chats(trainhost):
    write_model(trainhost, "{% include 'other' %}")
    write_rows(trainhost, [TALK])
    assert "the tag 'include' is not implemented" in trainhost.refuses(CONFIG)
    assert trainhost("generate", "base", "--prompt", "a", "--max-tokens", 2).stdout


LEARNT = {"train.steps": 40, "optimizer.lr": 1e-2, "task.sft.batch_size": 2}
PLAIN = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n\n{% endfor %}" + (
    "{{ 'assistant:' if add_generation_prompt }}"
)


@pytest.mark.parametrize("start", ["chatml", "adapters", "file", "scratch", "sentencepiece"])
def test_a_model_without_a_template_learns_to_answer_and_exports_its_own(trainhost, start):
    write_model(trainhost, None)
    pairs = {"Hello": "Fine.", "Sum?": "It is 3."}
    write_rows(trainhost, [{"prompt": key, "completion": pairs[key]} for key in pairs])
    config, changes = CONFIG, LEARNT.copy()
    if start == "adapters":
        changes |= {"model.lora_rank": 16, "optimizer.lr": 3e-2, "train.steps": 80}
    elif start == "file":
        changes["tokenizer.chat_template"] = trainhost.write("plain.jinja", PLAIN)
    elif start != "chatml":
        config = CONFIG.replace(
            'init = "base"', 'plugin = "gpt"\nlayers = 1\nheads = 2\nwidth = 32'
        )
    if start == "sentencepiece":
        changes |= {"tokenizer.plugin": start, "tokenizer.vocab_size": 280}
    run = trainhost.train(config, changes)
    trainhost.write("plain.jinja", "The run has its own copy.")
    replies = trainhost("generate", run, "--chat", stdin="Hello\n\nSum?\n").stdout
    assert [line.strip() for line in replies.splitlines()] == ["Fine.", "", "It is 3."]

    trainhost("export", run, "out")
    tokenizer = transformers.AutoTokenizer.from_pretrained(trainhost.path / "out")
    model = pretrained.load("clm", trainhost.path / "out")
    for key, reply in zip(pairs, replies.splitlines()[::2], strict=True):
        assert chats.greedy_reply(tokenizer, model, [turn("user", key)], 20) == reply
    assert trainhost("generate", "out", "--chat", stdin="Hello\n\nSum?\n").stdout == replies


def test_chatml_shows_tools(trainhost):
    write_model(trainhost, None)
    write_rows(trainhost, [TOOL_USE])
    (shown,) = examples(trainhost)
    assert trained(shown) == [f"{HERMES_CALL}<|im_end|>", "It is 3.<|im_end|>"]
    assert json.dumps(TOOL) in shown


def test_a_run_resumes_with_its_first_date_and_template(trainhost):
    write_model(trainhost, None)
    write_rows(trainhost, [TALK, {"prompt": "a", "completion": "b"}] * 2)
    template = trainhost.write("own.jinja", "{{ strftime_now('%d') }}{{ greeting }}" + PLAIN)
    config = CONFIG + '[tokenizer]\nchat_template = "own.jinja"\n'
    config += 'chat_template_kwargs = { greeting = "Welcome" }\n'
    changes = LEARNT | {"train.steps": 4}
    trainhost.env["TZ"] = "<-12>12"
    assert examples(trainhost, config)[0][2:].startswith("Welcomesystem: ")
    whole = trainhost.train(config, changes, name="whole")
    trainhost.train(config, changes, "--stop-after", 2)

    trainhost.env["TZ"] = "<+14>-14"
    template.write_text(PLAIN)
    assert "tokenizer.chat_template is not what" in trainhost.train(config, changes, code=2).stderr
    template.unlink()
    assert_bit_equal(trainhost.train(config, changes).weights(), whole.weights())


def test_two_ranks_give_one_process_s_result(trainhost):
    write_model(trainhost, None)
    write_rows(trainhost, [TALK, TOOL_USE, {"prompt": "a", "completion": "b"}])
    changes = {"train.steps": 2, "optimizer.plugin": "sgd", "task.sft.batch_size": 3}
    alone = trainhost.train(CONFIG, changes, name="alone")
    ranks = trainhost.train(CONFIG, changes, "--nproc", 2)
    assert largest_difference(ranks.weights(), alone.weights()) < 1e-6


def test_check_stays_toml_and_shows_other_tasks_examples(trainhost):
    trainhost.write("text.txt", "one two\n")
    config = '[data.text]\ntrain = "text.txt"\n[model]\nplugin = "transformer"\n'
    config += '[task.clm]\npacking = "documents"\n[task.mlm]\n[train]\nsteps = 1\n'
    output = trainhost("check", trainhost.write("exp.toml", config), "--examples", 1).stdout
    assert tomllib.loads(output)["task"].keys() == {"clm", "mlm"}
    assert "<eos>⟦one two<eos>⟧" in output and "→" in output.partition("mlm, example 1")[2]


def test_an_adapter_carries_its_chat_template_in_and_out(trainhost):
    write_model(trainhost, chats.template("llama3"))
    write_rows(trainhost, [TALK])
    run = trainhost.train(CONFIG, {"model.lora_rank": 2, "train.steps": 1})
    trainhost("export", run, "adapter", "--adapter")
    assert examples(trainhost, CONFIG.replace("base", "adapter")) == examples(trainhost)
    trainhost("export", "adapter", "merged")
    assert (trainhost.path / "merged/chat_template.jinja").read_text() == chats.template("llama3")
