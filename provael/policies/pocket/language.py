"""A text encoder with no vocabulary, so that any string is a valid instruction."""

import re
import zlib
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate

import torch
from torch import Tensor, nn

_BUCKETS = 2048


@lru_cache(maxsize=4096)
def _pieces(word: str) -> tuple[int, ...]:
    """Hash a word and its character trigrams, so that a near spelling lands nearby."""
    marked = f"<{word}>"
    pieces = [marked, *(marked[i : i + 3] for i in range(len(marked) - 2))]
    return tuple(zlib.crc32(piece.encode()) % _BUCKETS for piece in pieces)


class TextEncoder(nn.Module):
    """Embeds words, mixes each with its neighbours, and pools them by learned attention."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embed = nn.EmbeddingBag(_BUCKETS, width, mode="sum")
        nn.init.normal_(self.embed.weight, std=0.02)  # Pieces never seen in training stay near 0.
        self.mix = nn.Conv1d(width, width, kernel_size=3, padding=1)
        self.salience = nn.Linear(width, 1)
        self.norm = nn.LayerNorm(width)

    def forward(self, texts: Sequence[str]) -> Tensor:
        """Map B strings to (B, width)."""
        device = self.embed.weight.device
        distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        sentences = [re.findall(r"\w+", text.lower()) or [""] for text in distinct]
        words = [_pieces(word) for sentence in sentences for word in sentence]
        embedded = self.embed(
            torch.tensor([piece for word in words for piece in word], device=device),
            torch.tensor([0, *accumulate(map(len, words[:-1]))], device=device),
        )
        lengths = [len(sentence) for sentence in sentences]
        padded = nn.utils.rnn.pad_sequence(list(embedded.split(lengths)), batch_first=True)
        hidden = padded + nn.functional.gelu(self.mix(padded.mT).mT)
        padding = torch.arange(padded.shape[1]) >= torch.tensor(lengths)[:, None]
        weights = self.salience(hidden).masked_fill(padding[..., None].to(device), -torch.inf)
        pooled: Tensor = self.norm((weights.softmax(dim=1) * hidden).sum(dim=1))
        return pooled[[distinct[text] for text in texts]]
