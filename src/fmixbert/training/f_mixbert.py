"""One step of MixBERT: guess, pool, and mix within each class. With the focal loss, F_MixBERT."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fmixbert.model.encoder import EncoderClassifier
from fmixbert.model.packing import TokenIds, pack
from fmixbert.settings import Settings
from fmixbert.training.batches import Batches, Labelled, Pool, Sampler, guess_shares
from fmixbert.training.losses import Loss, average_views, sharpen
from fmixbert.training.mixing import draw_lambdas, draw_partners, mix_hidden, mix_rows
from fmixbert.training.parallel import shared_pass


class MixBert:
    """The guesses come from a fixed teacher. Taken from the model in training, they would carry
    alpha's bias back into the targets, until every text had the rare class.
    """

    def __init__(
        self,
        classifier: EncoderClassifier,
        labelled: Labelled,
        pool: Pool,
        opinions: Tensor,  # the teacher's probabilities, [texts, views, classes]
        settings: Settings,
        random: np.random.Generator,
        row_loss: Loss,
    ) -> None:
        self.classifier, self.labelled, self.pool = classifier, labelled, pool
        self.settings, self.random, self.row_loss = settings.fmix, random, row_loss
        self.guesses = average_views(opinions, settings.fmix.original_view_weight)
        train = settings.train
        self.labelled_batches: Sampler = Batches(len(labelled), train.batch_size, random)
        self.pool_batches: Sampler = Batches(len(pool), train.unlabelled_batch_size, random)
        self.noise: Callable[[TokenIds], TokenIds] = lambda sequence: sequence
        self.guess_loss = row_loss

    @property
    def batches(self) -> list[Batches]:
        return self.labelled_batches.parts + self.pool_batches.parts

    def loss(self, progress: float) -> tuple[Tensor, dict[str, float]]:
        classifier, settings = self.classifier, self.settings
        sequences, targets, is_guess = self._draw_batch(self.temperature(progress))
        classes = targets.argmax(1)
        same_class = settings.pairing == "same_class"
        partners = draw_partners(classes if same_class else torch.zeros_like(classes), self.random)
        lambdas = draw_lambdas(len(sequences), settings.mix_beta, self.random)
        if settings.pairing == "none":
            lambdas = torch.ones_like(lambdas)

        # Partners come from the batch itself, so the lower blocks run once for each text.
        cut = min(round(settings.mix_depth * classifier.depth), classifier.depth - 1)
        ids, packing = pack(sequences)
        hidden = shared_pass(partial(classifier.lower, cut=cut), ids, packing, per_token=True)
        mixed = mix_hidden(hidden, packing, partners, lambdas)
        logits = shared_pass(partial(classifier.upper, cut=cut), *mixed).cpu()

        mixed_targets = mix_rows(targets, partners, lambdas)
        labelled_loss = self.row_loss(logits, mixed_targets)[~is_guess].mean()  # Eq. 10, or 14
        details = {"labelled_loss": labelled_loss.item()}
        if not is_guess.any():
            return labelled_loss, details
        guessed_loss = self.guess_loss(logits, mixed_targets)[is_guess].mean()  # Eq. 11, or 18
        details["guessed_loss"] = guessed_loss.item()
        details |= guess_shares(targets[is_guess], classifier.classes)
        return labelled_loss + self.guess_weight(progress) * guessed_loss, details  # Eq. 12

    def guess_weight(self, progress: float) -> float:
        return self.settings.unlabelled_weight_at(progress)

    def temperature(self, progress: float) -> float:
        start, end = self.settings.temperature_start, self.settings.temperature_end
        return start + progress * (end - start)

    def _draw_batch(self, temperature: float) -> tuple[list[TokenIds], Tensor, Tensor]:
        """Labelled texts and one random view of each pool text, shortest first."""
        labelled = self.labelled.take(next(self.labelled_batches))
        pool_rows = next(self.pool_batches)
        views = [one[self.random.integers(len(one))] for one in self.pool.views[pool_rows].tolist()]
        sequences = labelled.sequences + [self.pool.sequences[view] for view in views]
        sequences = [*map(self.noise, sequences)]
        one_hot = functional.one_hot(labelled.labels, len(self.classifier.classes)).float()
        targets = torch.cat([one_hot, sharpen(self.guesses[pool_rows], temperature)])
        order = torch.tensor([len(sequence) for sequence in sequences]).argsort(stable=True)
        return [sequences[row] for row in order.tolist()], targets[order], order >= len(labelled)
