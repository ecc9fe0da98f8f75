"""What F_MixBERT+ changes in the batches and the network. `second_opinion.py` has its guesses.

A hundred rare labels are learnt by heart in five passes. So batches hold enough of them to learn
quickly, the passes are counted, and the pool's guesses fill the rest of the student's steps.
"""

import math
import sys
from collections import Counter
from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from fmixbert.model.encoder import EncoderClassifier
from fmixbert.model.packing import TokenIds
from fmixbert.settings import PlusSettings, Settings
from fmixbert.training.batches import Batches

_LEAST_TEACHER_STEPS, _LEAST_LABELLED_ROWS = 40, 8
_LONG_ENOUGH = 20  # tokens; a shorter text loses less, as its one telling word would go too often


class ClassBatches:
    """Batches in which no class has much less than `least_share` of the rows."""

    def __init__(
        self, classes: Tensor, size: int, least_share: float, random: np.random.Generator
    ) -> None:
        self.members = [(classes == one).nonzero()[:, 0].tolist() for one in classes.unique()]
        sizes = class_sizes([len(rows) for rows in self.members], size, least_share)
        self.parts = [
            Batches(len(rows), count, random)
            for rows, count in zip(self.members, sizes, strict=True)
        ]

    def __next__(self) -> list[int]:
        pairs = zip(self.members, self.parts, strict=True)
        return [rows[at] for rows, batches in pairs for at in next(batches)]


def class_sizes(counts: Sequence[int], size: int, least_share: float) -> list[int]:
    """Each class's rows in a batch. The commonest class gives up what the others gain."""
    least = min(least_share, 1 / max(1, len(counts)))
    sizes = [max(1, round(size * max(least, count / sum(counts)))) for count in counts]
    if sizes:
        commonest = int(np.argmax(counts))
        sizes[commonest] = max(1, sizes[commonest] + size - sum(sizes))
    return sizes


def useful_draws(labels: Sequence[int], plus: PlusSettings) -> float:
    """How many labelled rows can be drawn before the rare ones have had their passes."""
    *rare, _ = sorted(Counter(labels).values())
    share = sum(max(plus.rare_share, count / len(labels)) for count in rare)
    return plus.rare_epochs * sum(rare) / share


def teacher_steps(labels: Sequence[int], usual: int, settings: Settings) -> int:
    train = settings.train
    useful = math.ceil(useful_draws(labels, settings.plus) / train.batch_size)
    return min(
        max(_LEAST_TEACHER_STEPS, min(useful, usual)), train.teacher_max_steps or sys.maxsize
    )


def student_batch(labels: Sequence[int], steps: int, settings: Settings) -> tuple[int, int]:
    """Labelled and guessed rows of a step. Guesses take the places that labels cannot fill."""
    train, plus = settings.train, settings.plus
    wanted = max(_LEAST_LABELLED_ROWS, round(useful_draws(labels, plus) / 2 / steps))
    labelled = min(wanted, train.batch_size)
    return labelled, train.unlabelled_batch_size + train.batch_size - labelled


def thinned(sequence: TokenIds, rate: float, random: np.random.Generator) -> TokenIds:
    """Without some of its tokens, so that no single word can carry the answer."""
    is_kept = random.random(len(sequence)) >= rate * min(1, len(sequence) / _LONG_ENOUGH)
    is_kept[[0, -1]] = True
    return sequence[is_kept]


def freeze_lower_blocks(classifier: EncoderClassifier, depth: float) -> None:
    """They then need no backward pass, and cannot drift on few labels."""
    if frozen := min(round(depth * classifier.depth), classifier.depth - 1):
        classifier.anatomy.embeddings.requires_grad_(False)
    # Upwards, so that a block that ALBERT also uses higher up ends as trained.
    for at, block in enumerate(classifier.anatomy.blocks):
        for layer in vars(block).values():
            if isinstance(layer, nn.Module):
                layer.requires_grad_(at >= frozen)
