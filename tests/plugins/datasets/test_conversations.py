"""Conversations, in the forms and formats that people keep them in."""

import json

import pandas
import pytest
from harness import settings
from huggingface.chats import examples, turn, write_rows

CONFIG = """\
[data.chats]
train = "chats.jsonl"

[model]
plugin = "gpt"
layers = 1
heads = 1
width = 8
context = 512

[task.sft]

[train]
steps = 1
"""

SYSTEM, QUESTION, ANSWER = "Be brief.", 'Add "é".\n\n1, 2', "It's 3.\u00a0"
MESSAGES = [turn("system", SYSTEM), turn("user", QUESTION), turn("assistant", ANSWER)]
SHOWN = (
    f"<|im_start|>system\n{SYSTEM}<|im_end|>\n<|im_start|>user\n{QUESTION}<|im_end|>\n"
    f"<|im_start|>assistant\n⟦{ANSWER}<|im_end|>⟧"
)
SHARED = [{"from": "human", "value": QUESTION}, {"from": "gpt", "value": ANSWER}]
FORMS = [
    {"messages": MESSAGES, "prompt": "unused"},
    {"messages": [turn(m["role"], [{"type": "text", "text": m["content"]}]) for m in MESSAGES]},
    {"conversations": [{"from": "system", "value": SYSTEM}, *SHARED]},
    {"conversations": SHARED, "system": SYSTEM},
    {"system": SYSTEM, "instruction": 'Add "é".', "input": "1, 2", "output": ANSWER, "text": "x"},
    {"system": SYSTEM, "instruction": QUESTION, "input": "", "output": ANSWER},
    {"system": SYSTEM, "instruction": 'Add "é".', "context": "1, 2", "response": ANSWER},
    {"System": SYSTEM, "Prompt": QUESTION, "Completion": ANSWER},
    {"prompt": MESSAGES[:2], "completion": MESSAGES[2:]},
    {"messages": MESSAGES},
    {"system": SYSTEM, "instruction": 'Add "é".', "question": "1, 2", "answer": ANSWER},
    {"system": SYSTEM, "prompt": 'Add "é".', "input": "1, 2", "output": ANSWER},
    {"system": SYSTEM, "instruction": QUESTION, "prompt": f"### {QUESTION}", "output": ANSWER},
]


def shown(trainhost, changes=None):
    return examples(trainhost, CONFIG, *settings(changes))


def test_every_form_gives_the_same_conversation(trainhost):
    write_rows(trainhost, FORMS)
    assert shown(trainhost) == [SHOWN] * len(FORMS)


@pytest.mark.parametrize("form", [0, 3, 4, 8, 9])
def test_every_format_gives_the_same_conversation(trainhost, form):
    table = pandas.DataFrame([FORMS[form]] * 2)
    table.to_json(trainhost.path / "a.json", orient="records", indent=2)
    table.to_parquet(trainhost.path / "b.parquet")
    table.to_csv(trainhost.path / "c.csv")
    pandas.read_parquet(trainhost.path / "b.parquet").to_csv(trainhost.path / "d.csv", index=False)
    table.map(lambda cell: cell if isinstance(cell, str) else json.dumps(cell)).to_csv(
        trainhost.path / "e.tsv", sep="\t", index=False
    )
    files = ["a.json", "b.parquet", "c.csv", "d.csv", "e.tsv"]
    assert shown(trainhost, {"data.chats.train": files}) == [SHOWN] * 10


@pytest.mark.parametrize(
    "options",
    [
        {"template": {"prompt": "{a}\n\n{b}", "completion": "{c}"}},
        {"template": {"prompt": "{a}\n\n{b}"}},
        {"columns": ["prompt", "completion"], "field": ["q", "c"]},
        {"field": ["q", "c"]},
        {"field": "nested.turns"},
    ],
)
def test_the_config_names_other_fields(trainhost, options):
    row = {"a": 'Add "é".', "b": "1, 2", "c": ANSWER, "q": QUESTION, "answer": ANSWER}
    write_rows(trainhost, [row | {"system": SYSTEM, "nested": {"turns": MESSAGES}}])
    changes = {f"data.chats.{key}": value for key, value in options.items()}
    assert shown(trainhost, changes) == [SHOWN]


def test_a_table_adds_no_arguments_to_tool_calls(trainhost):
    calls = [{"name": "f", "arguments": {"x": "1"}}, {"name": "g", "arguments": {"y": "2"}}]
    rows = [{"messages": [MESSAGES[1], turn("assistant", "", tool_calls=[each])]} for each in calls]
    write_rows(trainhost, rows)
    pandas.DataFrame(rows).to_parquet(trainhost.path / "a.parquet")
    pandas.read_parquet(trainhost.path / "a.parquet").to_csv(trainhost.path / "b.csv")
    expected = shown(trainhost)
    assert shown(trainhost, {"data.chats.train": ["a.parquet", "b.csv"]}) == expected * 2


def test_a_cell_sets_the_template_s_variables(trainhost):
    template = trainhost.write("own.jinja", "{{ sign }}{{ messages | join(' ', 'content') }}")
    row = {"prompt": "a", "completion": "b", "chat_template_kwargs": {"sign": "S"}}
    pandas.DataFrame([row]).to_csv(trainhost.path / "a.csv")
    changes = {"data.chats.train": "a.csv", "tokenizer.chat_template": template}
    assert shown(trainhost, changes) == ["Sa⟦ b<eos>⟧"]


def test_a_turn_of_weight_false_is_not_trained(trainhost):
    write_rows(
        trainhost,
        [{"messages": [MESSAGES[1], turn("assistant", "a", weight=False)] + MESSAGES[1:]}],
    )
    assert shown(trainhost)[0].count("⟦") == 1


def test_only_the_completion_of_a_conversational_prompt_is_trained(trainhost):
    write_rows(trainhost, [{"prompt": [*MESSAGES, turn("user", "a")], "completion": "b"}])
    assert shown(trainhost)[0].count("⟦") == 1


def test_tool_calls_of_openai_and_llama_factory_are_the_same(trainhost):
    function, tools = {"name": "f", "arguments": {"z": 1, "a": "é"}}, [{"name": "f"}]
    quoted = function | {"arguments": json.dumps(function["arguments"])}
    rows = [
        {"messages": [turn("user", "a"), call, turn("tool", "b"), MESSAGES[2]], "tools": tools}
        for call in (
            turn("assistant", "", tool_calls=[{"function": function}]),
            turn("assistant", None, tool_calls=[{"id": "1", "function": quoted}]),
        )
    ]
    turns = {"human": "a", "function_call": json.dumps(function), "observation": "b", "gpt": ANSWER}
    shared = [{"from": role, "value": text} for role, text in turns.items()]
    write_rows(trainhost, [*rows, {"conversations": shared, "tools": json.dumps(tools)}])
    first, *others = shown(trainhost)
    assert others == [first] * 2 and json.dumps(function, ensure_ascii=False) in first


def test_rows_without_an_answer_are_counted(trainhost):
    empty = [{"messages": MESSAGES[:2]}, {"prompt": "a", "completion": None}, {"messages": None}]
    write_rows(trainhost, [*empty, FORMS[0]])
    assert "no answer" in (message := trainhost.train(CONFIG).stderr) and "3" in message


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (
            {"messages": [MESSAGES[1], turn("robot", "a")]},
            "turn 2 of 'messages' has the role 'robot'",
        ),
        ({"messages": [{"role": "user", "text": "a"}]}, "must have a 'role' and 'content'"),
        ({"messages": ["a", "b"]}, "must be an object with a role and content"),
        ({"messages": "Hello"}, "the field 'messages' must be a list"),
        ({"messages": [turn("user", 3)]}, "must have text as its content"),
        ({"messages": [turn("user", [{"type": "image"}])]}, "parts that are text"),
        ({"messages": [turn("assistant", "", tool_calls=[3])]}, "must name the tool"),
        ({"prompt": {"a": 1}, "completion": "b"}, "the field 'prompt' is not text"),
        ({"messages": [turn("assistant", "a", weight=0.5)]}, "a weight of 0 or 1, not 0.5"),
        ({"text": "a"}, "the row has 'text', and is no conversation"),
    ],
)
def test_a_wrong_role_or_shape_is_refused_by_line(trainhost, row, cause):
    write_rows(trainhost, [FORMS[0], row])
    message = trainhost.refuses(CONFIG)
    assert "chats.jsonl:2: " in message and cause in message


def test_every_form_of_a_preference_gives_the_same_pair(trainhost):
    good, bad, asked = turn("assistant", ANSWER), turn("assistant", "No."), MESSAGES[:2]
    texts = {"chosen": ANSWER, "rejected": "No."}
    rows = [
        {"system": SYSTEM, "prompt": QUESTION} | texts,
        {"system": SYSTEM, "instruction": 'Add "é".', "input": "1, 2", "output": "x"} | texts,
        {"prompt": asked, "chosen": [good], "rejected": [bad]},
        {"prompt": QUESTION, "chosen": [*asked, good], "rejected": [*asked, bad], "messages": []},
        {"conversations": SHARED[:1], "system": SYSTEM, "chosen": SHARED[1], "rejected": bad},
        {
            "messages": MESSAGES,
            "prompt": "unused",
            "chosen": str(SHARED[1]),
            "rejected": str([bad]),
        },
    ]
    left_out = [{"prompt": "a", "chosen": "b", "rejected": each} for each in ("b", " ")]
    write_rows(trainhost, left_out + rows)
    config = CONFIG.replace("[task.sft]", "lora_rank = 1\n[task.dpo]")
    chosen = SHOWN.replace("<|im_end|>⟧", "<|im_end|>\n⟧")
    expected = f"{chosen}\n{chosen.replace(ANSWER, 'No.')}"
    assert examples(trainhost, config) == [expected] * len(rows)
    messages = trainhost("check", "exp.toml").stderr
    assert "1 blank prompt or answer, 1 chosen equals rejected" in messages

    earlier = [turn("user", "a"), turn("assistant", "b"), turn("user", "c")]
    write_rows(trainhost, [{"chosen": [*earlier, good], "rejected": [*earlier, bad]}])
    assert examples(trainhost, config)[0].count("⟦") == 2
    start = "\n\nHuman: a\n\nAssistant: b\n\nHuman: c\n\nAssistant: "
    as_turns = examples(trainhost, config)[0].replace("\u00a0", "")
    write_rows(trainhost, [{"chosen": start + ANSWER[:-1], "rejected": start + "No."}])
    assert examples(trainhost, config) == [as_turns]
    write_rows(trainhost, [texts])
    assert (
        "chats.jsonl:1: the row has 'chosen', 'rejected', and is no preference"
        in trainhost.refuses(config)
    )


def test_every_form_of_a_prompt_gives_its_request_and_reference(trainhost):
    rows = [
        {"question": QUESTION, "Answer": 3},
        {"prompt": MESSAGES[:2], "solution": "3"},
        {"messages": [*MESSAGES[:2], turn("assistant", "3")]},
        {"prompt": MESSAGES[:2], "completion": [turn("assistant", "3")]},
        {"instruction": 'Add "é".', "input": "1, 2", "output": "3"},
        {"problem": QUESTION, "solution": "Since...", "answer": "['3', 'three']"},
        {"prompt": MESSAGES[:2], "reward_model": {"style": "rule", "ground_truth": "3"}},
    ]
    write_rows(trainhost, rows)
    config = CONFIG.replace(
        "[task.sft]", "[task.grpo]\nsamples = 2\nmax_tokens = 1\nbatch_size = 7"
    )
    reward = {"plugin": "command", "command": ["sh", "-c", "tee seen.jsonl | awk '{print NR}'"]}
    trainhost.train(config, {"reward.own": reward})
    seen = [json.loads(line) for line in (trainhost.path / "seen.jsonl").read_bytes().splitlines()]
    assert [(each["prompt"], each["reference"]) for each in seen] == [(QUESTION, "3")] * 14
    assert all(row in [each["row"] for each in seen] for row in rows)
