"""Scoring in 8 bits, and the check that allows it."""

import numpy as np
import pytest
import torch
from tests.builders import quick_assignments, save_tiny_encoder
from tests.model.test_classifier import TEXTS, classifier_of
from tests.training.test_recipe import texts_at, train

from fmixbert.model import int8
from fmixbert.model.scorer import Scorer
from fmixbert.pretrained import ENCODER_TYPES
from fmixbert.training import quantising

pytestmark = pytest.mark.skipif(not int8.has_fast_int8(), reason="the CPU has no VNNI")


@pytest.fixture
def allowing_a_few_flips(monkeypatch):
    """On 60 validation negatives, a single one would refuse it."""
    monkeypatch.setattr(quantising, "_ALLOWED_LOSS", {"negative_recall": 0.1, "mcc": 0.1})


def trained_scorer(encoder, *assignments):
    return train(texts_at(3, 60), encoder, *quick_assignments(encoder), *assignments).scorer


def test_a_product_survives_one_input_far_wider_than_the_rest():
    torch.manual_seed(0)
    linear, rows = torch.nn.Linear(64, 16), torch.randn(200, 64)
    rows[:, 3] = 50 + 5 * rows[:, 3]
    product = int8.Int8Linear(linear, torch.stack(rows.aminmax(dim=0)), torch.float32)
    assert (product(rows) - linear(rows)).abs().mean() < 0.03 * linear(rows).std(0).mean()


@pytest.mark.parametrize("architecture", ENCODER_TYPES)
def test_logits_stay_close_and_do_not_depend_on_the_batch(architecture, tmp_path):
    full = int8.on_cpu(classifier_of(save_tiny_encoder(tmp_path, architecture, spread=0.2)))
    sequences = full.encode(TEXTS)
    twin = int8.in_int8(full, int8.measure_ranges(full, sequences))
    exact, rounded = full.logits(sequences), twin.logits(sequences)
    assert 0 < (rounded - exact).abs().mean() < 0.1 * exact.abs().mean()
    alone = torch.cat([twin.logits([one]) for one in sequences])
    torch.testing.assert_close(rounded, alone, atol=1e-4, rtol=0)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU scores with the full model")
def test_an_accepted_model_is_saved_and_scores_in_int8_where_it_can(
    tiny_encoder, tmp_path, monkeypatch, allowing_a_few_flips
):
    scorer = trained_scorer(tiny_encoder, "model.int8=true")
    scorer.save(tmp_path)
    full = Scorer(scorer.classifier, scorer.manifest).log_probabilities(TEXTS)
    loaded = Scorer.load(tmp_path).log_probabilities(TEXTS)
    assert np.array_equal(loaded, scorer.log_probabilities(TEXTS))
    assert 0 < np.abs(np.exp(loaded) - np.exp(full)).mean() < 0.02
    monkeypatch.setattr(int8, "has_fast_int8", lambda: False)
    assert np.array_equal(Scorer.load(tmp_path).log_probabilities(TEXTS), full)


@pytest.mark.parametrize(
    ("recall", "mcc", "is_allowed"),
    [(0.796, 0.691, True), (0.794, 0.8, False), (0.9, 0.689, False)],
)
def test_it_may_cost_half_a_point_of_recall_and_one_of_mcc(recall, mcc, is_allowed):
    before, after = {"negative_recall": 0.8, "mcc": 0.7}, {"negative_recall": recall, "mcc": mcc}
    assert quantising.is_harmless(before, after) == is_allowed


def test_int8_that_misses_complaints_is_left_off(tiny_encoder, monkeypatch):
    monkeypatch.setattr(int8, "_HEADROOM", 1e4)  # Every input rounds to nothing.
    assert not trained_scorer(tiny_encoder, "model.int8=true").int8_ranges


def test_a_word_model_trains_without_it(tiny_encoder):
    assert not trained_scorer(tiny_encoder, "model.int8=true", "method=textcnn").int8_ranges
