"""One step of MixMatchNL with focal loss. Equation numbers in this file are its paper's."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fmixbert.model.encoder import EncoderClassifier
from fmixbert.model.packing import TokenIds, pack
from fmixbert.settings import Settings
from fmixbert.training.batches import Batches, Pool, guess_shares
from fmixbert.training.losses import brier_score, focal_loss_for, sharpen
from fmixbert.training.mixing import draw_lambdas, mix_rows
from fmixbert.training.parallel import shared_logits, shared_pass


class MixMatchNL:
    def __init__(
        self,
        classifier: EncoderClassifier,
        labelled: Pool,  # the labelled texts, each with its views
        labels: Tensor,
        pool: Pool,
        settings: Settings,
        random: np.random.Generator,
    ) -> None:
        self.classifier, self.settings, self.random = classifier, settings.mixmatch, random
        self.sequences = labelled.sequences + pool.sequences
        self.texts, self.text_views = labelled.views[:, 0], _augmentations(labelled)
        self.pool_views = _augmentations(pool) + len(labelled.sequences)
        self.targets = functional.one_hot(labels, len(classifier.classes)).float()
        self.focal_loss = focal_loss_for(labels, self.settings)
        self.guess_loss = brier_score if self.settings.guess_loss == "brier" else self.focal_loss
        self.labelled_batches = Batches(len(labels), settings.train.batch_size, random)
        self.pool_batches = Batches(len(pool), settings.train.unlabelled_batch_size, random)
        self.batches = [self.labelled_batches, self.pool_batches]

    def loss(self, progress: float) -> tuple[Tensor, dict[str, float]]:
        classifier, settings, random = self.classifier, self.settings, self.random
        rows = next(self.labelled_batches)
        own = self.text_views[rows, random.integers(self.text_views.shape[1], size=len(rows))]
        views = self.pool_views[next(self.pool_batches)]
        places = torch.cat([self.texts[rows], own, views.flatten()])
        x, x_hat, u_hat = self._encode(places).split([len(rows), len(rows), views.numel()])  # Eq. 4

        lambda_1 = random.beta(settings.own_view_beta, settings.own_view_beta, (len(rows), 1))
        x = torch.lerp(x_hat, x, torch.from_numpy(lambda_1).to(x))  # Eq. 5
        guesses = self._guess(views, u_hat, progress)
        targets = torch.cat([self.targets[rows], guesses.repeat_interleave(views.shape[1], 0)])
        partners = torch.from_numpy(random.permutation(len(targets)))
        lambda_2 = draw_lambdas(len(targets), settings.mix_beta, random)  # Eq. 3
        logits = classifier.head(mix_rows(torch.cat([x, u_hat]), partners, lambda_2)).cpu()  # Eq. 6
        targets = mix_rows(targets, partners, lambda_2)

        labelled_loss = self.focal_loss(logits[: len(rows)], targets[: len(rows)]).mean()  # Eq. 14
        details = {"labelled_loss": labelled_loss.item()}
        if not len(views):
            return labelled_loss, details
        guessed_loss = self.guess_loss(
            logits[len(rows) :], targets[len(rows) :]
        ).mean()  # Eq. 13, 15
        details |= {"guessed_loss": guessed_loss.item()} | guess_shares(guesses, classifier.classes)
        return labelled_loss + settings.unlabelled_weight_at(progress) * guessed_loss, details

    def _encode(self, places: Tensor) -> Tensor:
        """[places, width]. A text that stands in for its own view is read only once."""
        distinct = sorted(set(places.tolist()), key=lambda at: (len(self.sequences[at]), at))
        classifier = self.classifier
        encodings = shared_pass(
            lambda ids, packing: classifier.encodings(
                classifier.lower(ids, packing, 0), packing, 0
            ),
            *pack(self._sequences(distinct)),
        )
        rows = torch.tensor([distinct.index(at) for at in places.tolist()])
        return encodings.index_select(0, rows.to(encodings.device))

    @torch.no_grad()
    def _guess(self, views: Tensor, encodings: Tensor, progress: float) -> Tensor:
        """Eq. 1 and 2: the model's own opinion of each text's views, in evaluation mode."""
        classifier, settings = self.classifier, self.settings
        if classifier.dropout:
            logits = shared_logits(classifier, self._sequences(views.flatten().tolist()))
        else:  # Then the training pass has computed the same.
            logits = classifier.head(encodings).cpu()
        mean = logits.softmax(1).view(*views.shape, len(classifier.classes)).mean(1)
        is_early = progress < 0.5
        return sharpen(mean, settings.temperature_start if is_early else settings.temperature_end)

    def _sequences(self, places: list[int]) -> list[TokenIds]:
        return [self.sequences[at] for at in places]


def _augmentations(texts: Pool) -> Tensor:
    """[texts, k]: the back-translations, or the texts themselves if there are none."""
    return texts.views[:, 1:] if texts.views.shape[1] > 1 else texts.views
