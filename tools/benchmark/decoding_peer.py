"""Decodes batches of text with transformers or CTranslate2, in float32, and prints time and texts.

Both keep their default rule for ending a beam search.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ctranslate2  # type: ignore[import-untyped]
import torch
import transformers
from ctranslate2.converters import transformers as converters  # type: ignore[import-untyped]

# From a batch of texts to the ids that follow each.
Decoder = Callable[[list[str]], list[list[int]]]


@converters.register_loader("MarianConfig")
class MarianLoader(converters.BartLoader):  # type: ignore[misc]
    """CTranslate2's own loader assumes that the start token is a last row of zeros, as in OPUS."""

    architecture_name = "MarianMTModel"

    def get_model_spec(self, model: Any) -> Any:
        model.config.normalize_before = model.config.normalize_embedding = False
        return super().get_model_spec(model)

    def set_config(self, config: Any, model: Any, tokenizer: Any) -> None:
        super().set_config(config, model, tokenizer)
        config.bos_token = config.decoder_start_token  # It must have one, and does not use it.


def with_transformers(tokenizer: Any, translates: bool, args: argparse.Namespace) -> Decoder:
    kind = transformers.AutoModelForSeq2SeqLM if translates else transformers.AutoModelForCausalLM
    model: Any = kind.from_pretrained(args.model, dtype=torch.float32).eval()

    @torch.inference_mode()
    def decode(texts: list[str]) -> list[list[int]]:
        inputs = tokenizer(texts, padding=translates, return_tensors="pt")
        found = model.generate(
            **inputs,
            num_beams=args.beam,
            max_new_tokens=args.max_tokens,
            do_sample=False,
            forced_eos_token_id=None,
        )
        return list(found[:, 1 if translates else inputs.input_ids.size(1) :].tolist())

    return decode


def with_ctranslate2(tokenizer: Any, translates: bool, args: argparse.Namespace) -> Decoder:
    if not args.converted.exists():
        converters.TransformersConverter(str(args.model)).convert(str(args.converted))
    kind = ctranslate2.Translator if translates else ctranslate2.Generator
    model = kind(str(args.converted), compute_type="float32", intra_threads=args.threads)
    options = {"beam_size": args.beam, "length_penalty": 1}

    def decode(texts: list[str]) -> list[list[int]]:
        tokens = [tokenizer.convert_ids_to_tokens(ids) for ids in tokenizer(texts).input_ids]
        if translates:
            found = model.translate_batch(tokens, max_decoding_length=args.max_tokens, **options)
            return [tokenizer.convert_tokens_to_ids(each.hypotheses[0]) for each in found]
        found = model.generate_batch(
            tokens, max_length=args.max_tokens, include_prompt_in_result=False, **options
        )
        return [each.sequences_ids[0] for each in found]

    return decode


def main() -> None:
    peers = {"transformers": with_transformers, "CTranslate2": with_ctranslate2}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=peers)
    parser.add_argument("model", type=Path)
    parser.add_argument("converted", type=Path, help="where CTranslate2's copy is kept")
    parser.add_argument("batches", type=Path, help="a JSON list of lists of texts")
    for flag in ("--beam", "--max-tokens", "--threads"):
        parser.add_argument(flag, type=int, required=True)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(args.model)
    translates = transformers.AutoConfig.from_pretrained(args.model).is_encoder_decoder
    decode = peers[args.peer](tokenizer, translates, args)
    batches = json.loads(args.batches.read_text())

    decode(batches[0])
    begun = time.perf_counter()
    options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
    texts = [text for batch in batches for text in tokenizer.batch_decode(decode(batch), **options)]
    print(json.dumps({"seconds": time.perf_counter() - begun, "texts": texts}))


if __name__ == "__main__":
    main()
