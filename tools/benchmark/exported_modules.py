"""PyTorch modules for the tests and the benchmark of the model `exported`."""

from pathlib import Path

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

VOCABULARY = 264
CONTEXT = 64


class GptLayer(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width), nn.Dropout(dropout)
        )
        self.dropout = dropout

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm1(x)).unflatten(2, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        rate = self.dropout if self.training else 0.0
        mixed = F.scaled_dot_product_attention(q, k, v, dropout_p=rate, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        y: Tensor = self.mlp(self.norm2(x))
        y += x
        return y


class Gpt(nn.Module):
    scale: Tensor

    def __init__(
        self,
        dropout: float = 0.0,
        width: int = 16,
        layers: int = 3,
        vocabulary: int = VOCABULARY,
        context: int = CONTEXT,
    ) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(vocabulary, width), nn.Embedding(context, width)
        self.layers = nn.ModuleList(GptLayer(width, dropout) for _ in range(layers))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, vocabulary, bias=False)
        self.tokens.weight = self.head.weight
        self.register_buffer("scale", torch.tensor(0.5))

    def forward(self, input_ids: Tensor) -> Tensor:
        x = self.tokens(input_ids) + self.scale * self.positions(torch.arange(input_ids.size(1)))
        for layer in self.layers:
            x = layer(x)
        logits: Tensor = self.head(self.norm(x))
        return logits


class Convolutional(nn.Module):
    """Gated convolutions. Its logits are capped, so it does not end in a linear layer."""

    def __init__(self, causal: bool = True, width: int = 16, vocabulary: int = VOCABULARY) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, width)
        self.convolutions = nn.ModuleList(nn.Conv1d(width, 2 * width, 3) for _ in range(2))
        self.head = nn.Linear(width, vocabulary)
        self.padding = (2, 0) if causal else (1, 1)

    def forward(self, input_ids: Tensor) -> Tensor:
        x = self.tokens(input_ids).transpose(1, 2)
        for convolution in self.convolutions:
            x = x + F.glu(convolution(F.pad(x, self.padding)), dim=1)
        return 5 * torch.tanh(self.head(x.transpose(1, 2)) / 5)


class Experts(nn.Module):
    """A mixture of experts that sends each token to one, so that shapes depend on the data."""

    def __init__(self, width: int = 16, vocabulary: int = VOCABULARY) -> None:
        super().__init__()
        self.tokens, self.router = nn.Embedding(vocabulary, width), nn.Linear(width, 3)
        self.experts = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.head = nn.Linear(width, vocabulary)

    def forward(self, input_ids: Tensor) -> Tensor:
        x = self.tokens(input_ids)
        rows = x.flatten(0, 1)
        share, chosen = self.router(rows).softmax(1).max(1)
        mixed = torch.zeros_like(rows)
        for index, expert in enumerate(self.experts):
            own = torch.nonzero(chosen == index).squeeze(1)
            mixed.index_add_(0, own, expert(rows[own]) * share[own, None])
        with torch.no_grad():
            offset = x.mean(2, keepdim=True)
        logits: Tensor = self.head(x - offset + mixed.view_as(x))
        return logits.float()


class Olmo(nn.Module):
    """A family of transformers that no bundled model has."""

    def __init__(
        self, width: int = 16, layers: int = 2, vocabulary: int = VOCABULARY, context: int = CONTEXT
    ) -> None:
        super().__init__()
        config = transformers.Olmo2Config(
            vocab_size=vocabulary,
            hidden_size=width,
            intermediate_size=3 * width,
            num_hidden_layers=layers,
            num_attention_heads=2,
            max_position_embeddings=context,
            eos_token_id=0,
        )
        self.lm = transformers.Olmo2ForCausalLM(config)

    def forward(self, input_ids: Tensor) -> Tensor:
        logits: Tensor = self.lm(input_ids=input_ids, use_cache=False).logits
        return logits


def export(module: nn.Module, path: Path, context: int = CONTEXT, strict: bool = False) -> Path:
    shape = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim("time", max=context)}
    example = torch.zeros(2, 9, dtype=torch.long)
    program = torch.export.export(module, (example,), dynamic_shapes=(shape,), strict=strict)
    torch.export.save(program, path)
    return path
