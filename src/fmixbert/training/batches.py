"""Tokenised training data, and drawing batches from it."""

from collections import deque
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from fmixbert.model.classifier import Classifier
from fmixbert.model.packing import TokenIds
from fmixbert.training.texts import Examples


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
    """Unlabelled texts. Each distinct wording is kept, and so is read, only once."""

    sequences: list[TokenIds]
    views: Tensor  # [texts, views] places in `sequences`: the text, then its back-translations

    @classmethod
    def encoded(cls, texts: list[list[str]], classifier: Classifier) -> "Pool":
        wordings = dict.fromkeys(one for views in texts for one in views)
        place = {text: at for at, text in enumerate(wordings)}
        width = max(map(len, texts), default=1)
        # A text with fewer views stands in for the missing ones.
        views = [[place[one] for one in row + row[:1] * (width - len(row))] for row in texts]
        return cls(classifier.encode([*place]), torch.tensor(views).long().view(-1, width))

    def __len__(self) -> int:
        return len(self.views)


def guess_shares(guesses: Tensor, classes: list[str]) -> dict[str, float]:
    """How a batch's guesses fall among the classes. A drift towards one class is a collapse."""
    counts = guesses.argmax(1).bincount(minlength=len(classes)).tolist()
    return {
        f"guess_share_{name}": n / len(guesses) for name, n in zip(classes, counts, strict=True)
    }


class Sampler(Protocol):
    @property
    def parts(self) -> list["Batches"]:
        """What a checkpoint must hold."""

    def __next__(self) -> list[int]: ...


class Batches:
    """Row numbers, epoch after shuffled epoch. No batch is short, and none repeats a row."""

    def __init__(self, rows: int, size: int, random: np.random.Generator) -> None:
        self.rows, self.size, self.random = rows, min(size, rows), random
        self.rest: deque[int] = deque()  # of this epoch

    @property
    def parts(self) -> list["Batches"]:
        return [self]

    def __next__(self) -> list[int]:
        if len(self.rest) < self.size:
            self.rest = deque(self.random.permutation(self.rows).tolist())
        return [self.rest.popleft() for _ in range(self.size)]
