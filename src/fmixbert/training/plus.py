"""F_MixBERT+: F_MixBERT's step, with the guesses of `linear_teacher.py` and other batches.

A hundred rare labels are learnt by heart in five passes. So batches hold enough of them to learn
quickly, the passes are counted, and the pool's guesses fill the rest of the steps.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from fmixbert.model.encoder import EncoderClassifier
from fmixbert.model.packing import TokenIds
from fmixbert.settings import Settings
from fmixbert.training.batches import Batches, Labelled, Pool
from fmixbert.training.f_mixbert import MixBert
from fmixbert.training.linear_teacher import Lesson, teach
from fmixbert.training.losses import focal_loss_for
from fmixbert.training.texts import TrainingTexts, no_scores, split_each_class

_LONG_ENOUGH = 20  # tokens; a shorter text loses less, as its one telling word would go too often
_MOST_POLARITY = 4
_MOST_TAUGHT = 100_000  # texts of each class, and of the pool


class MixBertPlus(MixBert):
    def __init__(
        self,
        classifier: EncoderClassifier,
        labelled: Labelled,
        pool: Pool,
        lesson: Lesson,
        steps: int,
        settings: Settings,
        random: np.random.Generator,
    ) -> None:
        train, plus = settings.train, settings.plus
        freeze_lower_blocks(classifier, plus.frozen_depth)
        # The batches are evened out, so the classes must not be weighed once more.
        even_loss = partial(focal_loss_for, labelled.labels.unique())
        opinions = torch.from_numpy(lesson.guesses).float()[:, None]
        super().__init__(
            classifier, labelled, pool, opinions, settings, random, even_loss(settings.fmix)
        )
        # The focal factor would hold the student back from the certainty of its guesses.
        self.guess_loss = even_loss(settings.fmix.model_copy(update={"focal_gamma": 0}))
        self.noise = partial(thinned, rate=plus.token_dropout, random=random)
        most_share = plus.rare_epochs / steps
        own = ClassBatches(labelled.labels, train.batch_size, most_share, random)
        places = max(train.unlabelled_batch_size, train.batch_size - own.size)
        guessed = ClassBatches(self.guesses.argmax(1), places, most_share, random)
        spare = train.batch_size - own.size - guessed.size
        if spare > places / 2:
            # Few labels, and little help from the pool. Priming would only repeat those labels.
            own.add_of_the_commonest(spare)
        else:
            prime(classifier, lesson, plus.priming, random)
        self.labelled_batches, self.pool_batches = own, guessed
        loss, evening = self.row_loss, own.evening_weights()
        self.row_loss = lambda logits, targets: loss(logits, targets * evening)
        self._guess_weight = settings.fmix.unlabelled_weight * guessed.size / own.size

    def guess_weight(self, progress: float) -> float:
        """Every row counts alike, and from the start: the guesses know more than the labels."""
        return self._guess_weight


class ClassBatches:
    """Batches that are even among the classes, and smaller than `size` if a class is too rare."""

    def __init__(
        self, classes: Tensor, size: int, most_share: float, random: np.random.Generator
    ) -> None:
        self.members = [(classes == one).nonzero()[:, 0].tolist() for one in classes.unique()]
        sizes = class_sizes([len(rows) for rows in self.members], size, most_share)
        self.parts = [
            Batches(len(rows), count, random)
            for rows, count in zip(self.members, sizes, strict=True)
        ]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    def add_of_the_commonest(self, rows: int) -> None:
        part = max(reversed(self.parts), key=lambda one: one.rows)
        part.size = min(part.size + rows, part.rows)

    def evening_weights(self) -> Tensor:
        """For each class, what makes it count as much as any other in a batch."""
        return self.size / len(self.parts) / torch.tensor([part.size for part in self.parts])

    def __next__(self) -> list[int]:
        pairs = zip(self.members, self.parts, strict=True)
        return [rows[at] for rows, batches in pairs for at in next(batches)]


def class_sizes(counts: Sequence[int], size: int, most_share: float) -> list[int]:
    """Each class's rows in a batch: at most `most_share` of its own, and at least one.

    The commonest class gets no more than the next one.
    """
    second = sorted([0, 0, *counts])[-2]
    allowed = (round(most_share * min(count, second)) for count in counts)
    return [max(1, min(size // len(counts), rows)) for rows in allowed]


def lesson_for(
    texts: TrainingTexts, encoder: EncoderClassifier, settings: Settings
) -> tuple[Labelled, Pool, Lesson]:
    """The teacher reads the pool's original texts, and their views share the guess."""
    taught, rest = (
        Labelled.encoded(part, encoder) for part in split_each_class(texts.labelled, _MOST_TAUGHT)
    )
    pool = Pool.encoded(wordings := texts.pool[:_MOST_TAUGHT], encoder)
    checked, _ = split_each_class(texts.validation, settings.train.check_rows_per_class)
    scores = texts.dictionary_scores if settings.plus.dictionaries else no_scores
    lesson = teach(
        taught,
        Labelled.encoded(checked, encoder),
        [pool.sequences[row] for row in pool.views[:, 0].tolist()],
        scores([*checked[0], *(views[0] for views in wordings)]),
        settings.plus.teacher_rounds,
    )
    return taught + rest + Labelled.encoded(texts.translated, encoder), pool, lesson


@torch.no_grad()
def prime(
    classifier: EncoderClassifier, lesson: Lesson, strength: float, random: np.random.Generator
) -> None:
    """Move each token's vector along one direction, by its polarity.

    The student then knows the teacher's words from its first step, and is still a plain checkpoint.
    """
    table, tokens = classifier.word_table.weight, torch.from_numpy(lesson.tokens)
    direction = random.normal(size=table.shape[1])
    direction -= direction.mean()  # Layer normalisation would take the mean away.
    polarities = lesson.polarities.clip(-_MOST_POLARITY, _MOST_POLARITY)
    shifts = torch.from_numpy(np.outer(polarities, direction / np.linalg.norm(direction)))
    table[tokens] += strength * table[tokens].norm(dim=1).mean() * shifts.to(table)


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
