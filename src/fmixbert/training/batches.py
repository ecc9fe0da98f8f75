"""Tokenised training data, and drawing batches from it."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fmixbert.model.classifier import Classifier
from fmixbert.model.packing import TokenIds
from fmixbert.training.data import Examples


@dataclass(frozen=True)
class Labelled:
    sequences: list[TokenIds]
    labels: Tensor

    @classmethod
    def encoded(cls, examples: Examples, classifier: Classifier) -> "Labelled":
        return cls(classifier.encode(examples[0]), torch.tensor(examples[1], dtype=torch.long))

    def __len__(self) -> int:
        return len(self.sequences)

    def __add__(self, other: "Labelled") -> "Labelled":
        return Labelled(self.sequences + other.sequences, torch.cat([self.labels, other.labels]))

    def take(self, rows: list[int]) -> "Labelled":
        return Labelled([self.sequences[row] for row in rows], self.labels[rows])


@dataclass(frozen=True)
class Pool:
    """Texts with their back-translations. Each distinct string is tokenised and stored once."""

    sequences: list[TokenIds]
    versions: Tensor  # [texts, 1 + k] places in `sequences`: the text, then its back-translations

    @classmethod
    def encoded(cls, texts: list[list[str]], classifier: Classifier) -> "Pool":
        distinct = dict.fromkeys(one for versions in texts for one in versions)
        place = {text: at for at, text in enumerate(distinct)}
        width = max(map(len, texts), default=1)
        # The text itself stands in for a missing back-translation.
        places = [[place[one] for one in row + row[:1] * (width - len(row))] for row in texts]
        return cls(classifier.encode([*place]), torch.tensor(places).long().view(-1, width))

    def __len__(self) -> int:
        return len(self.versions)


def pseudo_label_shares(targets: Tensor, classes: list[str]) -> dict[str, Tensor]:
    """Return each class's share of a batch's pseudo-labels. A drift towards one is a collapse."""
    # `bincount` would wait for a GPU.
    is_chosen = targets.argmax(1, keepdim=True) == torch.arange(len(classes), device=targets.device)
    shares = is_chosen.double().mean(0)
    return {f"guess_share_{name}": share for name, share in zip(classes, shares, strict=True)}


class Batches:
    """Row numbers, epoch after shuffled epoch. No batch is short, and none repeats a row."""

    def __init__(self, rows: int, size: int, random: np.random.Generator) -> None:
        self.rows, self.size, self.random = rows, min(size, rows), random
        self.rest: deque[int] = deque()  # of this epoch

    def __next__(self) -> list[int]:
        if len(self.rest) < self.size:
            self.rest = deque(self.random.permutation(self.rows).tolist())
        return [self.rest.popleft() for _ in range(self.size)]
