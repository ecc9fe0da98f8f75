"""MixMatchNL with focal loss, from the second paper. The equation numbers are that paper's."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fmixbert.methods.base import Augmentation, Method, TrainingInputs, new_encoder, texts_read
from fmixbert.model.encoder import EncoderClassifier
from fmixbert.model.hardware import to_device
from fmixbert.model.packing import TokenIds, pack
from fmixbert.settings import Settings
from fmixbert.settings.training import MixMatchSettings
from fmixbert.training.batches import Batches, Pool, pseudo_label_shares
from fmixbert.training.loop import Figures, Objective
from fmixbert.training.losses import brier_score, focal_alpha, focal_loss, sharpen
from fmixbert.training.mixing import draw_lambdas, mix_rows
from fmixbert.training.parallel import shared_logits, shared_pass


class MixMatchObjective(Objective):
    """One step: pseudo-label the pool with the model itself, and mix final encodings twice."""

    def __init__(
        self,
        classifier: EncoderClassifier,
        labelled: Pool,  # the labelled texts, each with its augmentations
        labels: Tensor,
        pool: Pool,
        settings: Settings,
        random: np.random.Generator,
    ) -> None:
        labelled_batches = Batches(len(labels), settings.train.batch_size, random)
        pool_batches = Batches(len(pool), settings.train.unlabelled_batch_size, random)
        super().__init__(classifier, [labelled_batches, pool_batches])
        self.encoder, self.settings, self.random = classifier, settings.mixmatch, random
        self.sequences = labelled.sequences + pool.sequences
        self.texts, self.text_augmentations = labelled.versions[:, 0], _augmentations(labelled)
        self.pool_augmentations = _augmentations(pool) + len(labelled.sequences)
        self.targets = functional.one_hot(labels, len(classifier.classes)).float()
        alpha = focal_alpha(labels.bincount(), self.settings.focal_alpha)
        self.focal_loss = partial(focal_loss, alpha=alpha, gamma=self.settings.focal_gamma)
        self.pseudo_loss = brier_score if self.settings.guess_loss == "brier" else self.focal_loss

    def loss(self, progress: float) -> tuple[Tensor, Figures]:
        classifier, settings, random = self.encoder, self.settings, self.random
        rows = next(self.batches[0])
        own = self.text_augmentations[
            rows, random.integers(self.text_augmentations.shape[1], size=len(rows))
        ]
        augmented = self.pool_augmentations[next(self.batches[1])]
        places = torch.cat([self.texts[rows], own, augmented.flatten()])
        x, x_hat, u_hat = self._encode(places).split(
            [len(rows), len(rows), augmented.numel()]
        )  # Eq. 4

        lambda_1 = random.beta(settings.own_view_beta, settings.own_view_beta, (len(rows), 1))
        x = torch.lerp(x_hat, x, to_device(torch.from_numpy(lambda_1).float(), x.device))  # Eq. 5
        pseudo_labels = self._pseudo_label(augmented, u_hat, progress)
        labels = to_device(self.targets[rows], x.device)
        targets = torch.cat([labels, pseudo_labels.repeat_interleave(augmented.shape[1], 0)])
        partners = torch.from_numpy(random.permutation(len(targets)))
        lambda_2 = draw_lambdas(len(targets), settings.mix_beta, random)  # Eq. 3
        logits = classifier.head(mix_rows(torch.cat([x, u_hat]), partners, lambda_2))  # Eq. 6
        targets = mix_rows(targets, partners, lambda_2)

        labelled_loss = self.focal_loss(logits[: len(rows)], targets[: len(rows)]).mean()  # Eq. 14
        details: Figures = {"labelled_loss": labelled_loss.detach()}
        if not len(augmented):
            return labelled_loss, details
        in_pool = slice(len(rows), None)
        pseudo_loss = self.pseudo_loss(logits[in_pool], targets[in_pool]).mean()  # Eq. 13 or 15
        details["guessed_loss"] = pseudo_loss.detach()
        details |= pseudo_label_shares(pseudo_labels, classifier.classes)
        return labelled_loss + settings.unlabelled_weight_at(progress) * pseudo_loss, details

    def _encode(self, places: Tensor) -> Tensor:
        """Return the [places, width] final encodings, computing each distinct text's once."""
        distinct = sorted(set(places.tolist()), key=lambda at: (len(self.sequences[at]), at))
        classifier = self.encoder
        encodings = shared_pass(
            lambda ids, packing: classifier.encodings(
                classifier.lower(ids, packing, 0), packing, 0
            ),
            *pack(self._sequences(distinct)),
        )
        rows = torch.tensor([distinct.index(at) for at in places.tolist()])
        return encodings.index_select(0, to_device(rows, encodings.device))

    @torch.no_grad()
    def _pseudo_label(self, augmented: Tensor, encodings: Tensor, progress: float) -> Tensor:
        """Average the probabilities of each text's augmentations, and sharpen (Eq. 1 and 2)."""
        classifier, settings = self.encoder, self.settings
        if classifier.dropout:
            logits = shared_logits(classifier, self._sequences(augmented.flatten().tolist()))
        else:  # Then the training pass has computed the same.
            logits = classifier.head(encodings)
        mean = logits.softmax(1).view(*augmented.shape, len(classifier.classes)).mean(1)
        is_early = progress < 0.5
        return sharpen(mean, settings.temperature_start if is_early else settings.temperature_end)

    def _sequences(self, places: list[int]) -> list[TokenIds]:
        return [self.sequences[at] for at in places]


class MixMatchNL(Method):
    """Semi-supervised training on the model's own pseudo-labels, with mixup of encodings."""

    own_settings = (
        "train.unlabelled_batch_size",
        *(f"mixmatch.{name}" for name in MixMatchSettings.model_fields),
    )

    def augmentation(self, settings: Settings) -> Augmentation:
        steps, train = self.max_steps(settings), settings.train
        pool_texts = texts_read(steps, train.unlabelled_batch_size)
        return Augmentation("all", texts_read(steps, train.batch_size), pool_texts)

    def build(self, inputs: TrainingInputs, settings: Settings) -> MixMatchObjective:
        data, encoder = inputs.data, new_encoder(inputs, settings)
        count = self.steps(inputs, settings) * settings.train.batch_size
        texts, labels = data.first_labelled(count)
        labelled = [[text, *data.augmentations.get(text, [])] for text in texts]
        return MixMatchObjective(
            encoder,
            Pool.encoded(labelled, encoder),
            torch.tensor(labels),
            Pool.encoded(data.pool[: self.augmentation(settings).pool_texts], encoder),
            settings,
            np.random.default_rng([settings.seed, 1]),
        )


def _augmentations(texts: Pool) -> Tensor:
    """Return [texts, k] places: the back-translations, or without any the texts themselves."""
    return texts.versions[:, 1:] if texts.versions.shape[1] > 1 else texts.versions
