"""What `dpo`, `grpo` and `distillation` share, and `distillation` against PyTorch."""

import copy
import json
import math
import shutil
import string

import pytest
import tiny
import torch
import torch.nn.functional as F
from harness import settings
from huggingface import chats, pretrained
from huggingface.post_training import (
    CONVERSATIONS,
    RATE,
    assert_same_updates,
    config,
    exported_weights,
    kept_samples,
    write_models,
)
from parallel import meshes

VARIANTS = {
    "dpo": ({}, {"model.lora_rank": 2}),
    "grpo": ({"beta": 0.1, "updates": 2}, {"model.lora_rank": 2}),
    "distillation": ({"temperature": 2}, {}),
}
MESHES = [{"data": 2, "zero": 3}, {"tensor": 2, "pipeline": 2}]


@pytest.mark.parametrize("task", VARIANTS)
def test_it_resumes_bit_for_bit_and_a_mesh_gives_one_process_s_result(trainhost, task):
    write_models(trainhost)
    options, changes = VARIANTS[task]
    text = config(trainhost, task, **options)
    changes = changes | {"train.steps": 3, "train.micro_batch_tokens": 150}
    alone = meshes.train(trainhost, text, changes, {})
    trainhost.train(text, changes, "--stop-after", 1, name="resumed")
    resumed = trainhost.train(text, changes, name="resumed")
    tiny.assert_bit_equal(resumed.weights(), alone.weights())
    assert tiny.timeless(resumed) == tiny.timeless(alone)
    for mesh in MESHES:
        meshes.assert_same(
            meshes.train(trainhost, text, changes, mesh), alone, has_differences=True
        )

    # Neither the reference, the teacher nor the reward is needed to use the result.
    for name in ("base", "teacher"):
        shutil.rmtree(trainhost.path / name)
    flags = "--prompt", "Hi", "--max-tokens", 2, *settings({})
    for more in ((), ("--chat",)):
        assert "warning" not in trainhost("generate", alone, *flags, *more).stderr


def distillation_loss(tokenizer, student, teacher, rows, temperature, label_weight):
    total, count = 0, 0
    for row in rows:
        turns = [chats.turn("user", row["prompt"])]
        prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True).input_ids
        answer = tokenizer(row["completion"]).input_ids + [tokenizer.eos_token_id]
        ids = torch.tensor([prompt + answer[:-1]])
        own, target = (each(ids).logits[0, -len(answer) :] for each in (student, teacher))
        soft, wanted = (F.log_softmax(each / temperature, 1) for each in (own, target.detach()))
        kl = F.kl_div(soft, wanted, reduction="sum", log_target=True)
        hard = F.cross_entropy(own, torch.tensor(answer), reduction="sum")
        total += (1 - label_weight) * temperature**2 * kl + label_weight * hard
        count += len(answer)
    return total / count


@pytest.mark.parametrize(("temperature", "label_weight"), [(1, 0), (2, 0.25)])
def test_distillation_has_pytorchs_loss_and_gradients(trainhost, temperature, label_weight):
    tokenizer, student, teacher = write_models(trainhost)
    text = config(trainhost, "distillation", temperature=temperature, label_weight=label_weight)
    run = trainhost.train(text)
    start = copy.deepcopy(student.state_dict())
    optimizer = torch.optim.SGD(student.parameters(), RATE)
    for step in (1, 2):
        loss = distillation_loss(
            tokenizer, student, teacher, CONVERSATIONS, temperature, label_weight
        )
        assert run.series("train/loss")[step] == pytest.approx(loss.item(), abs=1e-4)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    assert_same_updates(exported_weights(trainhost, run), student.state_dict(), start)

    rounded = trainhost.train(text, {"frozen.teacher.precision": "bf16"}, name="rounded")
    first, exact = (each.series("train/loss")[1] for each in (rounded, run))
    assert first != exact and first == pytest.approx(exact, rel=0.02)


def test_chunks_of_a_large_vocabulary_give_the_gradients_of_one_piece(trainhost):
    """With 2 ** 15 tokens, a chunk has 256 labels."""
    trainhost.write("lines.txt", tiny.sentences(30, seed=1))
    student = tiny.CONFIG.replace("train.txt", "lines.txt").replace("valid.txt", "lines.txt")
    letters = [each + end for each in string.ascii_lowercase for end in ("", "@@")]
    vocab = "".join(f"{each} 1\n" for each in [*letters, *(f"w{i}" for i in range(2**15))])
    files = {"codes": trainhost.write("codes", "x y 9\n"), "vocab": trainhost.write("vocab", vocab)}
    changes = {"tokenizer": {"plugin": "fastbpe"} | files, "train.steps": 1}
    trainhost.train(student, changes | {"run.seed": 5}, name="teacher")
    student = student.replace("[task.clm]", "[task.distillation]")
    changes |= {"frozen.teacher.init": "runs/teacher", "task.distillation.batch_size": 30}
    changes |= {"optimizer.plugin": "sgd", "optimizer.lr": 1}
    chunked = trainhost.train(student, changes, name="chunked")
    assert chunked.last("train/tokens") > 512
    small = trainhost.train(student, changes | {"train.micro_batch_tokens": 128}, name="small")
    assert chunked.last("train/grad_norm") > 1e-3
    meshes.assert_same(chunked, small, tolerance=1e-5)


def test_dpo_takes_no_dropout_and_has_trls_default_rate(trainhost):
    write_models(trainhost)
    text = "\n".join(
        line
        for line in config(trainhost, "dpo").splitlines()
        if not line.startswith(("opt", "sch"))
    )
    run = trainhost.train(text, {"model.dropout": 0.5})
    assert run.series("train/loss")[1] == pytest.approx(math.log(2), abs=1e-5)
    assert run.series("valid/dpo/accuracy")[0] == 0.5
    assert run.series("train/lr")[1] == pytest.approx(1e-6)


@pytest.mark.parametrize(
    "changes",
    [{}, {"model.lora_rank": 2}, {"model.lora_rank": 2, "model.layers": 3}],
    ids=["full", "lora", "lora-and-a-layer"],
)
def test_new_tokens_and_layers_do_not_move_in_the_reference(trainhost, changes):
    chats.write_model(trainhost, None)
    text, changes = config(trainhost, "dpo"), changes | {"train.steps": 3}
    start = trainhost.train(text, changes | {"train.steps": 0}, name="start")
    assert "new tokens: <|im_start|>" in start.stderr and start.stderr.count("starting from") == 1
    named = trainhost.train(text, changes | {"frozen.reference.init": start.path}, name="named")
    assert named.series("train/loss")[1] == pytest.approx(math.log(2), abs=1e-5)

    trainhost.train(text, changes, "--stop-after", 1)
    resumed = trainhost.train(text, changes)
    assert tiny.timeless(resumed) == tiny.timeless(named)
    tiny.assert_bit_equal(resumed.weights(), named.weights())


def test_new_adapters_alone_need_no_copy_of_the_model(trainhost):
    write_models(trainhost)
    text, lora = config(trainhost, "dpo"), {"model.lora_rank": 2}
    trainhost.train(text, lora, "--stop-after", 1)
    shutil.rmtree(trainhost.path / "base")
    assert trainhost.train(text, lora).steps_saved[-1] == 2


def test_a_reference_or_teacher_must_have_the_models_tokens(trainhost):
    chats.write_model(trainhost, None)
    message = trainhost.refuses(config(trainhost, "dpo"), {"frozen.reference.init": "base"})
    assert "task.dpo.reference lacks the token <|im_start|>" in message
    tiny.write_corpus(trainhost)
    trainhost.train(tiny.CONFIG, {"train.steps": 0}, name="other")
    changes = {"frozen.teacher.init": "runs/other"}
    message = trainhost.refuses(config(trainhost, "distillation"), changes)
    assert "task.distillation.teacher must have the same tokenizer" in message


def test_grpo_says_what_it_sampled_and_where_its_time_went(trainhost):
    write_models(trainhost)
    run = trainhost.train(config(trainhost, "grpo"))
    last = [each for each in kept_samples(run) if each["step"] == 2]
    assert run.last("train/grpo/samples") == len(last) == 12
    assert run.last("train/grpo/cut_off") == sum(each["cut_off"] for each in last)
    rewards = [each["reward"] for each in last if each["reward"] is not None]
    assert run.last("train/grpo/reward") == pytest.approx(sum(rewards) / len(rewards))
    assert run.last("train/grpo/tied_groups") == pytest.approx(1 / 3)
    parts = [run.last(f"speed/{part}_seconds") for part in ("generating", "testing", "updating")]
    assert sum(parts) == pytest.approx(run.last("speed/step_seconds")) and min(parts) > 0
    assert "train/grpo/sample" in run.stderr and "  reward " in run.stderr


def test_grpo_fails_if_no_reward_ever_tells_samples_apart(trainhost):
    write_models(trainhost)
    for beta in (0, 0.1):
        text = config(trainhost, "grpo", rewards="regex", beta=beta)
        run = trainhost.train(text, {"reward.regex.pattern": "never"}, name=f"{beta}", code=1)
        assert "learnt nothing" in run.stderr and "its samples have the same reward" in run.stderr
    rows = [{"prompt": "Sum?", "total": 3}]
    message = trainhost.refuses(config(trainhost, "grpo", rows, rewards="answer"))
    assert "'answer' needs the column 'reference'" in message and "template" in message


def test_smollm2_continues_a_function_whose_prompt_ends_with_a_line_break(trainhost):
    """Its tokenizer has one token for a line break and the indentation after it."""
    row = {
        "task_id": "add",
        "prompt": 'def add(a, b):\n    """Returns the sum of a and b."""\n',
        "test": "def check(f):\n    assert f(2, 3) == 5",
        "entry_point": "add",
    }
    file = chats.write_rows(trainhost, [row], "problems.jsonl")
    direction = {"from": "prompt", "to": "python"}
    changes = {
        "data.code": {"valid": file, "lang": "python", "prompt": "python", "solutions": []},
        "model.init": pretrained.from_hub(trainhost, "HuggingFaceTB/SmolLM2-135M-Instruct"),
        "task.self_training": direction | {"max_ratio": 0},
        "task.grpo": direction | {"rewards": "tests", "max_tokens": 10},
    }
    output = trainhost("eval", trainhost.write("exp.toml", "[run]"), *settings(changes)).stdout
    scores = json.loads(output)
    assert scores["valid/self_training/ca@1"] == scores["valid/grpo/reward"] == 1
