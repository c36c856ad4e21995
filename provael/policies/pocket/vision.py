"""One camera's encoder: a small CNN, read out by attention that the instruction steers."""

import torch
from torch import Tensor, nn

CHANNELS = 48
STRIDE = 8
_FREE_QUERIES = 3
_KEPT = 24


def _block(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, padding=dilation, dilation=dilation, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class Eye(nn.Module):
    """Finds the object that the text names, and a few learned landmarks, in one frame.

    Each query attends over the feature map's cells and one extra slot that means "not in view".
    It yields the expected image position, the mass in view and the attended features.
    """

    output_size = (1 + _FREE_QUERIES) * (3 + _KEPT)
    grid: Tensor

    def __init__(self, image_size: int, text_width: int) -> None:
        super().__init__()
        side = image_size // STRIDE
        self.stem = nn.Sequential(
            nn.Conv2d(3, 32, kernel_size=4, stride=4, bias=False),
            nn.BatchNorm2d(32),
            nn.ReLU(inplace=True),
            _block(32, CHANNELS, stride=2),
        )
        self.position = nn.Parameter(torch.zeros(1, CHANNELS, side, side))
        self.fine = _block(CHANNELS, CHANNELS)
        self.coarse = nn.Sequential(
            _block(CHANNELS, 64, stride=2),
            _block(64, 64),
            _block(64, 64, dilation=2),
            nn.Conv2d(64, CHANNELS, kernel_size=1),
            nn.Upsample(scale_factor=2),
        )
        self.merge = _block(CHANNELS, CHANNELS)
        self.query = nn.Linear(text_width, CHANNELS + 1)
        self.free_queries = nn.Parameter(0.5 * torch.randn(_FREE_QUERIES, CHANNELS + 1))
        self.keep = nn.Linear(CHANNELS, _KEPT)
        centres = (torch.arange(side) + 0.5) * 2 / side - 1
        cells = torch.cartesian_prod(centres, centres).flip(1)
        self.register_buffer("grid", nn.functional.pad(cells, (0, 1), value=1.0), persistent=False)

    def features(self, frames: Tensor) -> Tensor:
        """Map (B, H, W, 3) frames in 0..255 to (B, cells, CHANNELS)."""
        hidden = self.stem(frames.permute(0, 3, 1, 2) / 64.0 - 2.0) + self.position
        hidden = hidden + self.fine(hidden)
        merged: Tensor = self.merge(hidden + self.coarse(hidden))
        return merged.flatten(2).mT

    def logits(self, features: Tensor, queries: Tensor) -> Tensor:
        """Score (B, Q, CHANNELS + 1) queries against each cell and the out-of-view slot."""
        return torch.cat([0.5 * queries[..., :-1] @ features.mT, 4.0 * queries[..., -1:]], dim=-1)

    def read(self, features: Tensor, text: Tensor) -> Tensor:
        """Summarise `features` for a (B, text_width) instruction, as (B, output_size)."""
        free = self.free_queries.expand(len(text), -1, -1)
        queries = torch.cat([self.query(text)[:, None], free], dim=1)
        attention = self.logits(features, queries).softmax(dim=-1)[..., :-1]
        where, what = attention @ self.grid, self.keep(attention @ features)
        return torch.cat([4.0 * where, 0.5 * what], dim=-1).flatten(1)
