"""What training and scoring need of any network, a transformer or not."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from .hardware import best_device, to_device
from .packing import Packing, TokenIds, pack

_SCORING_TOKENS = {"cpu": 2048, "cuda": 65_536}


class Classifier(nn.Module, ABC):
    bf16 = False

    def __init__(self, classes: Sequence[str], max_length: int) -> None:
        super().__init__()
        self.classes, self.max_length, self.device = list(classes), max_length, best_device()

    @property
    def hardware(self) -> str:
        return f"{self.device.type}, {'bf16' if self.bf16 else 'fp32'}"

    @property
    @abstractmethod
    def last_layer(self) -> nn.Linear: ...

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> list[TokenIds]: ...

    @abstractmethod
    def forward(self, ids: Tensor, packing: Packing) -> Tensor:
        """Map [tokens] ids to [sequences, classes] logits, in float32."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    def logits(
        self, sequences: Sequence[TokenIds], advance: Callable[[int], None] = lambda _: None
    ) -> Tensor:
        """Return [sequences, classes] on the CPU, without dropout. `advance` counts tokens."""
        return self.device_logits(sequences, advance).cpu()

    def device_logits(
        self, sequences: Sequence[TokenIds], advance: Callable[[int], None] = lambda _: None
    ) -> Tensor:
        """Return the same on the network's device, without waiting for it."""
        if not sequences:
            return torch.empty(0, len(self.classes), device=self.device)
        return self._in_batches(self, sequences, advance)

    @torch.no_grad()
    def fold_calibration(self, scale: float, bias: Sequence[float]) -> None:
        """Make the weights themselves give `scale * logits + bias`."""
        layer = self.last_layer
        layer.weight.mul_(scale)
        layer.bias.mul_(scale).add_(torch.tensor(bias, device=self.device))

    @torch.no_grad()
    def _in_batches(
        self,
        compute: Callable[[Tensor, Packing], Tensor],
        sequences: Sequence[TokenIds],
        advance: Callable[[int], None],
    ) -> Tensor:
        was_training, order, parts = self.training, [], []
        self.eval()
        # One context for all batches keeps the weights cast to bf16.
        with torch.autocast(self.device.type, enabled=False):
            for rows in _batches(sequences, _SCORING_TOKENS[self.device.type]):
                ids, packing = pack([sequences[row] for row in rows])
                order += rows
                parts.append(compute(ids, packing))  # A copy to the CPU would make a GPU wait.
                advance(len(ids))
        self.train(was_training)
        return torch.cat(parts)[to_device(torch.tensor(order).argsort(), parts[0].device)]

    def _shortened(self, ids: list[int]) -> TokenIds:
        """Cut the middle out of an overlong text, as the verdict tends to come first or last."""
        head, tail = self.max_length // 2, (self.max_length + 1) // 2
        return np.array(ids[:head] + ids[-tail:] if len(ids) > self.max_length else ids, np.int32)


def _batches(sequences: Sequence[TokenIds], max_tokens: int) -> Iterator[list[int]]:
    """Yield row numbers, longest sequences first, so that memory peaks in the first batch.

    The limit counts the tokens after padding, which some attention kernels need.
    """
    rows = sorted(range(len(sequences)), key=lambda row: -len(sequences[row]))
    start = 0
    while start < len(rows):
        size = max(1, max_tokens // len(sequences[rows[start]]))
        yield rows[start : start + size]
        start += size
