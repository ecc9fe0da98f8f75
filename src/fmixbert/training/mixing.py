"""Mixup of hidden states, Eq. 3 to 6, on packed batches."""

import numpy as np
import torch
from torch import Tensor

from fmixbert.model.hardware import to_device
from fmixbert.model.packing import Packing


def draw_lambdas(rows: int, beta: float, random: np.random.Generator) -> Tensor:
    """Draw mixing weights (Eq. 3 and 4). The paper calls the Beta parameter alpha."""
    lambdas = random.beta(beta, beta, rows)
    return torch.from_numpy(np.maximum(lambdas, 1 - lambdas)).float()


def draw_partners(groups: Tensor, random: np.random.Generator) -> Tensor:
    """Give each row another row of its group (section 3.1.3), or itself if it is alone there."""
    members = groups.numpy()
    partners = np.empty(len(members), dtype=np.int64)
    for group in np.unique(members):
        rows = random.permutation(np.flatnonzero(members == group))
        partners[rows] = np.roll(rows, 1)
    return torch.from_numpy(partners)


def mix_hidden(
    hidden: Tensor, packing: Packing, partners: Tensor, lambdas: Tensor
) -> tuple[Tensor, Packing]:
    """Mix [tokens, width] states position by position, with zeros past a text's end (Eq. 5).

    A mixed sequence is as long as the longer of the two, or keeps its length at lambda 1.
    """
    lengths = packing.lengths
    mixed = Packing(torch.where(lambdas < 1, lengths.maximum(lengths[partners]), lengths))

    def share(sources: Tensor, weights: Tensor) -> Tensor:
        source = sources[mixed.owners]
        is_present = mixed.positions < lengths[source]
        tokens = packing.starts[source] + mixed.positions * is_present
        weight = to_device(weights[mixed.owners] * is_present, hidden.device)
        return hidden.index_select(0, to_device(tokens, hidden.device)) * weight[:, None]

    return share(torch.arange(len(lengths)), lambdas) + share(partners, 1 - lambdas), mixed


def mix_rows(rows: Tensor, partners: Tensor, lambdas: Tensor) -> Tensor:
    """Mix targets (Eq. 6), or MixMatchNL's encodings."""
    partners, lambdas = to_device(partners, rows.device), to_device(lambdas, rows.device)
    return torch.lerp(rows.index_select(0, partners), rows, lambdas[:, None].to(rows))
