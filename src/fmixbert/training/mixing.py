"""Mixup of hidden states, Eq. 3 to 6, on packed batches."""

import numpy as np
import torch
from torch import Tensor

from fmixbert.model.packing import Packing


def draw_lambdas(rows: int, beta: float, random: np.random.Generator) -> Tensor:
    """Eq. 3 and 4. The paper calls this Beta parameter alpha, as it does the focal weight."""
    lambdas = random.beta(beta, beta, rows)
    return torch.from_numpy(np.maximum(lambdas, 1 - lambdas)).float()


def draw_partners(groups: Tensor, random: np.random.Generator) -> Tensor:
    """Section 3.1.3: shuffle each group within itself, so that mixing keeps the class shares."""
    members = groups.numpy()
    partners = np.empty(len(members), dtype=np.int64)
    for group in np.unique(members):
        rows = np.flatnonzero(members == group)
        partners[rows] = random.permutation(rows)
    return torch.from_numpy(partners)


def mix_hidden(
    hidden: Tensor, packing: Packing, partners: Tensor, lambdas: Tensor
) -> tuple[Tensor, Packing]:
    """Eq. 5 on [tokens, width] states, position by position, with zeros past a sequence's end.

    A mixed sequence is as long as the longer of the two, or keeps its length at lambda 1.
    """
    lengths = packing.lengths
    mixed = Packing(torch.where(lambdas < 1, lengths.maximum(lengths[partners]), lengths))

    def share(sources: Tensor, weights: Tensor) -> Tensor:
        source = sources[mixed.owners]
        is_present = mixed.positions < lengths[source]
        tokens = packing.starts[source] + mixed.positions * is_present
        weight = (weights[mixed.owners] * is_present).to(hidden.device)
        return hidden.index_select(0, tokens.to(hidden.device)) * weight[:, None]

    return share(torch.arange(len(lengths)), lambdas) + share(partners, 1 - lambdas), mixed


def mix_rows(rows: Tensor, partners: Tensor, lambdas: Tensor) -> Tensor:
    """Eq. 6, for targets; MixMatchNL mixes its encodings in the same way."""
    return torch.lerp(rows[partners], rows, lambdas[:, None].to(rows))
