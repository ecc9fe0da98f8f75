"""A sentence encoder with a linear layer on its embeddings, to blend with the main network."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional

from .encoder import PackedEncoder
from .hardware import to_device
from .packing import Packing, TokenIds


class Embedder(PackedEncoder):
    """Classifies the normalised mean of a text's final states, as such encoders are trained for."""

    @classmethod
    def of(
        cls, model: Any, tokenizer: Any, max_length: int, dropout: float = 0, bf16: bool = True
    ) -> Self:
        return cls(model, tokenizer, max_length, dropout, bf16)

    def encode(self, texts: Sequence[str]) -> list[TokenIds]:
        """Put `text_prefix`, from the model's configuration, before each text."""
        return super().encode([self.model.config.text_prefix + text for text in texts])

    def embeddings(self, sequences: Sequence[TokenIds], advance: Callable[[int], None]) -> Tensor:
        """Return [sequences, width] on the CPU."""

        def embed(ids: Tensor, packing: Packing) -> Tensor:
            return self.encodings(self.lower(ids, packing, 0), packing, 0)

        return self._in_batches(embed, sequences, advance).cpu()

    def encodings(self, hidden: Tensor, packing: Packing, cut: int) -> Tensor:
        with self._autocast():
            for block in self.layers.blocks[cut:]:
                hidden = self._block(block, hidden, hidden, packing)
        lengths = to_device(packing.lengths, self.device)
        return functional.normalize(torch.segment_reduce(hidden.float(), "sum", lengths=lengths))

    def head(self, encodings: Tensor) -> Tensor:
        logits: Tensor = self.last_layer(encodings)
        return logits
