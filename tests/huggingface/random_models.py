"""Small random models of transformers', each with a tokenizer of its family's class."""

import json

import sentencepiece
import torch
import transformers
from huggingface.pretrained import CLASSES, TEXTS
from plugins.tokenizers.pretrained import sentencepiece_model
from tokenizers import implementations, processors

SINGLE = {
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "hidden_size": 32,
    "max_position_embeddings": 96,
    "intermediate_size": 48,
}
PAIRED = {
    f"{side}_{key}": value
    for side in ("encoder", "decoder")
    for key, value in (("attention_heads", 4), ("ffn_dim", 48))
}
PAIRED |= {"encoder_layers": 2, "decoder_layers": 1, "d_model": 32, "max_position_embeddings": 96}
T5 = {"num_layers": 3, "num_decoder_layers": 2, "num_heads": 4, "d_model": 32, "d_ff": 48}
T5 |= {"d_kv": 16, "decoder_start_token_id": 0}
FAIRSEQ_SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]


def trained(kind, specials):
    """The model of a tokenizer.json."""
    made = kind()
    made.train_from_iterator(TEXTS, 300, show_progress=False, special_tokens=specials)
    return json.loads(made.to_str())["model"]


def bpe(kind, specials):
    model = trained(kind, specials)
    return {"vocab": model["vocab"], "merges": list(map(tuple, model["merges"]))}


def unigram(specials):
    proto = sentencepiece_model("\n".join(TEXTS), vocab_size=50)
    model = sentencepiece.SentencePieceProcessor(model_proto=proto)
    pieces = [(model.id_to_piece(i), model.get_score(i)) for i in range(3, len(model))]
    return [(token, 0.0) for token in specials] + pieces


def m2m100_tokenizer(folder):
    proto = sentencepiece_model("\n".join(TEXTS), vocab_size=60, model_type="bpe")
    model = sentencepiece.SentencePieceProcessor(model_proto=proto)
    tokens = FAIRSEQ_SPECIALS + [model.id_to_piece(i) for i in reversed(range(3, len(model)))]
    files = folder / "vocab.json", folder / "sentencepiece.bpe.model"
    files[0].write_text(json.dumps({token: i for i, token in enumerate(tokens)}))
    files[1].write_bytes(proto)
    codes = transformers.M2M100Tokenizer(*map(str, files)).lang_token_to_id
    return transformers.M2M100Tokenizer(*map(str, files), additional_special_tokens=list(codes))


def tokenizer_of(name, folder):
    """`name` is that of its class, less "Tokenizer"."""
    byte_level = implementations.ByteLevelBPETokenizer
    pieces = implementations.SentencePieceBPETokenizer
    if name == "M2M100":
        return m2m100_tokenizer(folder)
    arguments = {
        "Qwen2": lambda: bpe(byte_level, ["<|endoftext|>"]),
        "Bart": lambda: bpe(byte_level, [*FAIRSEQ_SPECIALS, "<mask>"]),
        "Llama": lambda: bpe(pieces, ["<unk>", "<s>", "</s>"]),
        "Gemma": lambda: bpe(pieces, ["<pad>", "<eos>", "<bos>", "<unk>", "<mask>"]),
        "Nllb": lambda: bpe(pieces, FAIRSEQ_SPECIALS),
        "T5": lambda: {"vocab": unigram(["<pad>", "</s>", "<unk>"]), "extra_ids": 0},
        "XLMRoberta": lambda: {"vocab": unigram(FAIRSEQ_SPECIALS)},
        "DistilBert": lambda: {
            "vocab": trained(
                implementations.BertWordPieceTokenizer,
                ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"],
            )["vocab"]
        },
    }
    made = getattr(transformers, f"{name}Tokenizer")(**arguments[name]())
    if name in ("Llama", "Gemma"):
        made.backend_tokenizer.post_processor = processors.TemplateProcessing(
            f"{made.bos_token} $A", special_tokens=[(made.bos_token, made.bos_token_id)]
        )
    return made


def task_of(kind):
    if kind in ("t5", "bart", "m2m_100"):
        return "translation"
    return "mlm" if "bert" in kind else "clm"


def save_model(trainhost, kind, tokenizer_class, options, dtype=torch.float32):
    """config.json has `options` as they are written here, and no other of the class's settings."""
    folder = trainhost.path / "random"
    folder.mkdir()
    tokenizer = tokenizer_of(tokenizer_class, folder)
    tokenizer.save_pretrained(folder)
    task = task_of(kind)
    shape = T5 if kind == "t5" else PAIRED if task == "translation" else SINGLE
    config = {"model_type": kind, "vocab_size": len(tokenizer)} | shape | options
    config |= {f"{n}_token_id": getattr(tokenizer, f"{n}_token_id") for n in ("bos", "eos", "pad")}
    if task == "translation":
        config.setdefault("decoder_start_token_id", tokenizer.eos_token_id)
    path = folder / "config.json"
    path.write_text(json.dumps(config))
    torch.manual_seed(1)
    model = CLASSES[task].from_config(transformers.AutoConfig.from_pretrained(folder))
    if options.get("tie_word_embeddings") is False and kind == "t5":
        model.lm_head.weight = torch.nn.Parameter(0.2 * torch.randn_like(model.lm_head.weight))
    # Biases of 0 and gains of 1 would hide mistakes.
    for value in model.parameters():
        value.data += 0.15 * torch.randn_like(value)
    model.to(dtype).save_pretrained(folder)
    path.write_text(json.dumps(config))
    return folder
