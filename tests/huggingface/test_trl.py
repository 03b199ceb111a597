"""`dpo` and `grpo` against TRL's trainers, on the same samples."""

import copy
import re

import datasets
import peft
import pytest
import torch
import trl
from huggingface import post_training
from huggingface.chats import turn
from huggingface.post_training import (
    PREFERENCES,
    PROMPTS,
    RATE,
    assert_same_updates,
    config,
    exported_weights,
    kept_samples,
    write_models,
)
from safetensors.torch import load_file

SGD = {
    "optim": "sgd",
    "learning_rate": RATE,
    "lr_scheduler_type": "constant",
    "max_grad_norm": 0,
    "logging_steps": 1,
    "use_cpu": True,
    "bf16": False,
    "gradient_checkpointing": False,
    "save_strategy": "no",
    "report_to": "none",
}


def logged(trainer, name):
    return [line[name] for line in trainer.state.log_history if name in line]


def as_turns(row):
    roles = {"prompt": "user", "chosen": "assistant", "rejected": "assistant"}
    return {name: [turn(roles[name], text)] for name, text in row.items() if name in roles}


def train_dpo(trainhost, tokenizer, model, rows, **more):
    arguments = trl.DPOConfig(
        trainhost.path / "trl", max_steps=2, per_device_train_batch_size=3, beta=0.2, **SGD
    )
    data = datasets.Dataset.from_list(rows)
    trainer = trl.DPOTrainer(
        model, args=arguments, train_dataset=data, processing_class=tokenizer, **more
    )
    trainer.train()
    return trainer


def assert_same_dpo_log(run, trainer):
    names = {"loss": "loss", "dpo/margin": "rewards/margins", "dpo/chosen_reward": "rewards/chosen"}
    for ours, theirs in names.items():
        found = list(run.series(f"train/{ours}").values())
        assert found == pytest.approx(logged(trainer, theirs), abs=1e-4), ours


@pytest.mark.parametrize("is_chat", [True, False])
def test_dpo_has_trls_loss_and_gradients(trainhost, is_chat):
    tokenizer, model, _ = write_models(trainhost)
    run = trainhost.train(config(trainhost, "dpo"), {"data.rows.chat": is_chat})
    start = copy.deepcopy(model)
    rows = list(map(as_turns, PREFERENCES)) if is_chat else PREFERENCES
    trainer = train_dpo(trainhost, tokenizer, model, rows, ref_model=start)
    assert_same_dpo_log(run, trainer)
    assert_same_updates(exported_weights(trainhost, run), model.state_dict(), start.state_dict())


@pytest.mark.parametrize("earlier_steps", [0, 2], ids=["new adapters", "trained adapters"])
def test_with_lora_the_reference_is_the_model_before_step_1(trainhost, earlier_steps):
    def adapter(run):
        trainhost("export", run, f"{run.path.name}-adapter", "--adapter")
        return trainhost.path / f"{run.path.name}-adapter"

    tokenizer, base, _ = write_models(trainhost)
    text, lora = config(trainhost, "dpo"), {"model.lora_rank": 4}
    earlier = trainhost.train(text, lora | {"train.steps": earlier_steps}, name="earlier")
    run = trainhost.train(text, {"model.init": earlier.path} if earlier_steps else lora)

    start = adapter(earlier)
    model = peft.PeftModel.from_pretrained(base, start, is_trainable=True)
    trainer = train_dpo(trainhost, tokenizer, model, list(map(as_turns, PREFERENCES)))
    assert_same_dpo_log(run, trainer)
    ours, before = (load_file(each / "adapter_model.safetensors") for each in (adapter(run), start))
    theirs = peft.get_peft_model_state_dict(model)
    assert_same_updates(ours, {name: theirs[name] for name in ours}, before)


class Replaying(trl.GRPOTrainer):
    """Takes the samples of one of our runs in place of its own."""

    samples = None

    def _generate_single_turn(self, prompt_ids, *arguments, **options):
        completions = []
        for ids in prompt_ids:
            text = self.processing_class.decode(ids)
            sample = next(each for each in self.samples if f"user\n{each['prompt']}" in text)
            self.samples.remove(sample)
            completions.append(sample["tokens"])
        return completions, None, None


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {}),
        (
            {"beta": 0.3, "temperature": 0.7, "updates": 2, "clip": 0.02, "clip_high": 0.04},
            {"beta": 0.3, "temperature": 0.7, "num_iterations": 2}
            | {"epsilon": 0.02, "epsilon_high": 0.04},
        ),
        ({"scale_rewards": False}, {"scale_rewards": "none"}),
    ],
    ids=["defaults", "kl and clipping", "unscaled"],
)
def test_grpo_has_trls_loss_and_gradients(trainhost, ours, theirs):
    tokenizer, model, _ = write_models(trainhost)
    text = config(trainhost, "grpo", rewards={"letters": 2, "regex": 0.5}, **ours)
    # No sample for "Sum?" matches, so its group stays tied.
    run = trainhost.train(text, {"reward.regex.pattern": "^[a-f]"})
    samples = kept_samples(run)
    assert {each["cut_off"] for each in samples} == {True, False}
    assert any(each["advantage"] == 0 for each in samples)

    defined, texts = {}, {tuple(each["tokens"]): each["completion"] for each in samples}
    exec(post_training.LETTERS, defined)

    def letters(prompts, completion_ids, **rest):
        pairs = zip(prompts, completion_ids, strict=True)
        return [defined["reward"](each[0]["content"], texts[tuple(ids)]) for each, ids in pairs]

    def regex(completion_ids, **rest):
        return [float(bool(re.match("[a-f]", texts[tuple(ids)].strip()))) for ids in completion_ids]

    updates = ours.get("updates", 1)
    arguments = trl.GRPOConfig(
        trainhost.path / "trl",
        max_steps=2 * updates,
        per_device_train_batch_size=12,
        num_generations=4,
        reward_weights=[2, 0.5],
        model_init_kwargs={"dtype": torch.float32},
        **SGD | theirs,
    )
    data = datasets.Dataset.from_list(list(map(as_turns, PROMPTS)))
    trainer = Replaying(
        str(trainhost.path / "base"), [letters, regex], arguments, data, processing_class=tokenizer
    )
    trainer.samples = samples
    trainer.train()
    assert not samples

    def by_step(name):
        return torch.tensor(logged(trainer, name)).view(2, updates).mean(1).tolist()

    assert list(run.series("train/loss").values()) == pytest.approx(by_step("loss"), abs=1e-4)
    if updates > 1:
        assert list(run.series("train/grpo/kl").values()) == pytest.approx(by_step("kl"), abs=1e-4)
        clipped = list(run.series("train/grpo/clipped").values())
        assert clipped == pytest.approx(by_step("clip_ratio/region_mean")) and min(clipped) > 0
    weights = exported_weights(trainhost, run), trainer.model.state_dict(), model.state_dict()
    assert_same_updates(*weights)
