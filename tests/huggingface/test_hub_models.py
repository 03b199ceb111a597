"""Published models come in, are fine-tuned, and go out, with transformers as the judge."""

import pytest
from huggingface import pretrained


@pytest.mark.parametrize(
    "name, task",
    [
        ("distilbert/distilgpt2", "clm"),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "clm"),
        ("google-bert/bert-base-uncased", "mlm"),
        ("FacebookAI/roberta-base", "mlm"),
    ],
)
def test_in_and_out(trainhost, name, task):
    pretrained.assert_round_trip(trainhost, pretrained.from_hub(trainhost, name), task)
