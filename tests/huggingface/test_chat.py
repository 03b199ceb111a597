"""`chat`, `generate --chat` and `--stop`, with a Hugging Face folder in place of a run."""

import json

import pytest
from harness import settings
from huggingface import chats
from huggingface.chats import turn, write_model


@pytest.fixture
def reply(trainhost):
    """transformers' reply to a conversation."""
    tokenizer, model = write_model(trainhost, chats.template("llama3"), context=256)
    ends = tokenizer.convert_tokens_to_ids(["</s>", "<|eot_id|>"])
    return lambda *turns: chats.greedy_reply(tokenizer, model, list(turns), eos_token_id=ends)


def generate(trainhost, *flags, stdin=""):
    flags = "base", "--jsonl", "--max-tokens", 12, *flags, *settings({})
    lines = trainhost("generate", *flags, stdin=stdin).stdout.split("\n")[:-1]
    return [json.loads(line)["text"] for line in lines]


def test_each_line_is_a_message_or_a_conversation(trainhost, reply):
    system, hello = turn("system", "Be brief."), turn("user", "Hello")
    talk = [hello, turn("assistant", "Fine"), turn("user", "a")]
    in_parts = [turn(each["role"], [{"type": "text", "text": each["content"]}]) for each in talk]
    lines = ["Hello", json.dumps({"messages": in_parts}), '{"prompt": "Hello"}', ""]
    expected = [reply(system, hello), reply(system, *talk), reply(system, hello), ""]
    assert len(set(expected)) == 3
    flags = "--chat", "--system", system["content"]
    assert generate(trainhost, *flags, stdin="\n".join(lines) + "\n") == expected


def test_chat_remembers_the_conversation_until_it_is_cleared(trainhost, reply):
    first = reply(turn("user", "a"))
    second = reply(turn("user", "a"), turn("assistant", first), turn("user", "b"))
    alone = reply(turn("user", "b"))
    assert second != alone
    flags = "--max-tokens", 12, *settings({})
    result = trainhost("chat", "base", *flags, stdin="a\n\nb\n/clear\nb\n")
    assert result.stdout == f"{first}\n{second}\n{alone}\n"


def test_a_conversation_beyond_the_context_loses_its_first_turns_if_asked(trainhost, reply):
    system, last = turn("system", "s"), turn("user", "b")
    talk = json.dumps({"messages": [system, turn("user", "a" * 300), turn("assistant", "c"), last]})
    assert generate(trainhost, "--chat", "--truncate", stdin=talk) == [reply(system, last)]
    refused = trainhost("generate", "base", "--chat", "--jsonl", stdin=talk, code=2)
    assert "line 1: longer than the context" in refused.stderr


def test_chat_forgets_old_turns_but_never_a_part_of_the_message(trainhost, reply):
    command = "chat", "base", "--max-tokens", 12, *settings({})
    result = trainhost(*command, stdin=f"{'a' * 120}\n{'b' * 120}\n")
    assert result.stdout.endswith(reply(turn("user", "b" * 120)) + "\n")
    assert "forgets the oldest turns" in result.stderr
    assert "the message: longer than" in trainhost(*command, stdin="a" * 300, code=2).stderr


@pytest.mark.parametrize("flags", [(), ("--chat",), ("--temperature", 1)])
def test_text_ends_before_the_first_stop(trainhost, reply, flags):
    flags = "--prompt", "Hello", *flags
    (whole,) = generate(trainhost, *flags)
    letters = [each for each in whole if each.isascii() and each.isalnum()]
    stops = "--stop", letters[-1], "--stop", letters[1]
    expected = whole[: min(whole.index(letters[-1]), whole.index(letters[1]))]
    assert generate(trainhost, *flags, *stops) == [expected]


def test_a_stop_ends_the_search_itself(trainhost, reply):
    def score(*flags):
        line = trainhost("generate", "base", "--jsonl", "--prompt", "Hello", *flags).stdout
        return json.loads(line)

    short = score("--max-tokens", 8)
    stop = next(each for each in short["text"][1:] if each.isascii() and each.isalnum())
    assert score("--stop", stop, "--max-tokens", 8) == score("--stop", stop, "--max-tokens", 99)
    assert stop not in score("--stop", stop, "--beam", 3, "--max-tokens", 20)["text"]


def test_what_cannot_be_answered_is_refused_by_name(trainhost, reply):
    def refusal(*arguments, stdin="a\n"):
        return trainhost(*arguments, stdin=stdin, code=2).stderr

    wrong = json.dumps({"messages": [turn("robot", "a")]})
    assert 'line 1: turn 1 has the role "robot"' in refusal(
        "generate", "base", "--chat", "--jsonl", stdin=wrong
    )
    assert "not a valid JSON" in refusal("generate", "base", "--chat", "--jsonl", stdin=wrong[:-1])
    assert "--system needs --chat" in refusal("generate", "base", "--system", "a")
    assert "is a model, not a config" in refusal("run", "base")
    (trainhost.path / "base/chat_template.jinja").unlink()
    assert "has no chat template" in refusal("chat", "base")


def test_other_commands_take_a_model_in_place_of_a_run(trainhost):
    tokenizer, _ = write_model(trainhost, None)
    assert json.loads(trainhost("tokenize", "base", stdin="Hello\n").stdout) == (
        tokenizer("Hello").input_ids
    )
    trainhost("export", "base", "out")
    chats.write_rows(trainhost, [{"prompt": "a", "completion": "b"}])
    changes = settings({"data.chats.valid": "chats.jsonl", "task.sft": {}})
    scores = [trainhost("eval", name, *changes).stdout for name in ("base", "out")]
    assert scores[0] == scores[1] and "valid/sft/loss" in scores[0]
