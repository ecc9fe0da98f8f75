"""F_MixBERT+'s batches, noise, frozen blocks and second opinion."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tests.builders import CLASSES, save_tiny_encoder, settings_with
from tests.training.test_recipe import ignore, texts_at

from fmixbert.model.encoder import EncoderClassifier
from fmixbert.training import plus
from fmixbert.training.batches import Labelled
from fmixbert.training.recipe import Recipe
from fmixbert.training.second_opinion import joint_guesses


@given(st.lists(st.integers(32, 5000), min_size=2, max_size=3), st.floats(0, 0.5))
def test_every_batch_is_full_and_gives_each_class_its_share(counts, share):
    classes = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    rows = next(plus.ClassBatches(classes, 32, share, np.random.default_rng(0)))
    assert len(set(rows)) == 32
    found = Counter(classes[rows].tolist())
    least = max(1, int(32 * min(share, 1 / len(counts))) - 1)
    assert min(found[one] for one in range(len(counts))) >= least


def test_a_hundred_negatives_are_read_four_times_by_the_teacher_and_twice_by_the_student():
    labels, settings = [0] * 100 + [1] * 4000, settings_with()
    assert plus.class_sizes([100, 4000], 32, 0.25) == [8, 24]
    assert plus.teacher_steps(labels, 150, settings) == 4 * 100 / 8
    assert plus.student_batch(labels, 100, settings) == (8, 40)


def test_plenty_of_labels_keep_the_usual_steps_and_batch():
    labels, settings = [0, 1] * 4000, settings_with()
    assert plus.teacher_steps(labels, 150, settings) == 150
    assert plus.student_batch(labels, 100, settings) == (32, 16)


@given(st.integers(2, 200), st.floats(0, 0.99))
def test_thinning_keeps_the_order_and_both_special_tokens(length, rate):
    kept = plus.thinned(np.arange(length), rate, np.random.default_rng(0)).tolist()
    assert (kept, kept[0], kept[-1]) == (sorted(set(kept)), 0, length - 1)


@pytest.mark.parametrize(("architecture", "frozen"), [("bert", [0]), ("albert", [])])
def test_lower_blocks_are_frozen_unless_shared_with_upper_ones(architecture, frozen, tmp_path):
    folder = save_tiny_encoder(tmp_path, architecture)
    classifier = EncoderClassifier.from_encoder(folder, CLASSES, 32, 0.0, bf16=False)
    plus.freeze_lower_blocks(classifier, 1 / 3)
    blocks = enumerate(classifier.anatomy.blocks)
    assert [at for at, block in blocks if not block.query.weight.requires_grad] == frozen


def rows_told_by_one_token(count):
    labels = torch.arange(count) % 2
    return Labelled([np.array([0, 5 + label, 9, 2], np.int32) for label in labels], labels)


@pytest.mark.parametrize(("most_weight", "least", "most"), [(0, 0.3, 0.7), (0.9, 0.99, 1)])
def test_the_second_opinion_makes_up_for_a_teacher_that_knows_nothing(most_weight, least, most):
    def teacher(sequences):
        return torch.randn(len(sequences), 2, generator=torch.manual_seed(0))

    rows = rows_told_by_one_token(200)
    guesses = joint_guesses(teacher, rows, rows, rows.sequences, most_weight)
    assert guesses.sum(1) == pytest.approx(torch.ones(200), abs=1e-5)
    assert least <= (guesses.argmax(1) == rows.labels).float().mean() <= most


def test_a_pool_of_one_text_trains(tiny_encoder):
    settings = settings_with("train.teacher_max_steps=2", "train.max_steps=2")
    texts = replace(texts_at(3, 4), pool=[["love it"]])
    assert sum(
        Recipe(texts, tiny_encoder, settings).train(settings, ignore).record.guesses.values()
    )


@pytest.mark.parametrize(
    ("assignments", "is_wanted"),
    [
        ([], False),
        (["translate.cache=s3://bucket/cache"], False),
        (["translate.max_words=3000"], True),
        (["translate.pivots=de"], True),
        (["data.views=via_de"], True),
        (["baselines=true"], True),
        (["method=f_mixbert"], True),
        (["method=bert", "translate.max_words=3000"], False),
    ],
)
def test_it_back_translates_only_when_asked(assignments, is_wanted):
    settings = settings_with(*assignments)
    assert settings.wants_views(settings.trained_methods) == is_wanted
