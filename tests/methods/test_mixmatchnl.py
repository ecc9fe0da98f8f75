"""A whole step against the second paper's equations, written out one row at a time."""

import numpy as np
import pytest
import torch
from tests.builders import CLASSES, settings_with

from fmixbert.methods.mixmatchnl import MixMatchObjective
from fmixbert.model.encoder import EncoderClassifier
from fmixbert.training.batches import Pool

LABELLED = [["love it", "works well"], ["a waste of money", "it broke"]]
UNLABELLED = [["never read", "refund", "it broke within a week"]]


class Fixed:
    """Stands in for the generator: batches in order, set lambdas, and partners in reverse."""

    def permutation(self, rows):
        return np.arange(rows)[::-1].copy() if rows == 4 else np.arange(rows)

    def integers(self, high, size):
        return np.zeros(size, dtype=int)

    def beta(self, a, b, size):
        return np.full(size, {0.8: 0.3, 16: 0.4}[a])


def method_with(encoder, *assignments, dropout=0.0, unlabelled=UNLABELLED):
    torch.manual_seed(0)
    classifier = EncoderClassifier.from_encoder(encoder, CLASSES, 32, dropout, bf16=False)
    classifier.last_layer.weight.data *= 20
    labelled, pool = (Pool.encoded(texts, classifier) for texts in (LABELLED, unlabelled))
    settings = settings_with("mixmatch.unlabelled_ramp=0", *assignments)
    return MixMatchObjective(classifier, labelled, torch.tensor([1, 0]), pool, settings, Fixed())


@pytest.mark.parametrize("guess_loss", ["brier", "focal"])
@pytest.mark.parametrize(("progress", "temperature"), [(0.49, 0.5), (0.5, 0.9)])
@torch.no_grad()
def test_a_whole_step(tiny_encoder, guess_loss, progress, temperature):
    method = method_with(tiny_encoder, f"mixmatch.guess_loss={guess_loss}")
    model, tokenizer = method.classifier.model, method.classifier.tokenizer

    def bert(text):
        ids = torch.tensor([tokenizer(text)["input_ids"]], device=model.device)
        return model.bert(ids).last_hidden_state[0, 0]

    def predict(encoding):
        return model.classifier(model.bert.pooler(encoding[None, None]))[0].softmax(0).cpu()

    def focal(p, q):
        return -(torch.tensor([0.75, 0.25]) * (1 - p) ** 2 * q * p.log()).sum()

    views = [bert(view) for view in UNLABELLED[0][1:]]
    guess = ((predict(views[0]) + predict(views[1])) / 2) ** (1 / temperature)  # Eq. 1 and 2
    rows = [0.3 * bert(text) + 0.7 * bert(view) for text, view in LABELLED] + views  # Eq. 5
    targets = [torch.tensor([0.0, 1.0]), torch.tensor([1.0, 0.0]), *[guess / guess.sum()] * 2]
    mixed = [
        (predict(0.6 * rows[at] + 0.4 * rows[3 - at]), 0.6 * targets[at] + 0.4 * targets[3 - at])
        for at in range(4)
    ]  # Eq. 6
    on_guesses = focal if guess_loss == "focal" else lambda p, q: (p - q).square().sum() / 2
    expected = sum(focal(*one) for one in mixed[:2]) + sum(on_guesses(*one) for one in mixed[2:])
    assert method.loss(progress)[0].item() == pytest.approx(expected.item() / 2, rel=1e-4)


def test_pseudo_labels_are_free_of_dropout(tiny_encoder):
    guesses = []
    for dropout in (0.0, 0.5):
        method = method_with(tiny_encoder, dropout=dropout)
        method.classifier.train()
        views = method.pool_augmentations
        guesses.append(method._pseudo_label(views, method._encode(views.flatten()), 0))
    assert not guesses[0].requires_grad
    assert torch.allclose(*guesses, atol=1e-5)


@pytest.mark.parametrize("dropout", [0.0, 0.1])
def test_an_empty_pool_leaves_the_labelled_loss(tiny_encoder, dropout):
    loss, details = method_with(tiny_encoder, dropout=dropout, unlabelled=[]).loss(1)
    assert details == {"labelled_loss": loss.item()}
