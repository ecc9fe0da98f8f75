import numpy as np
import pytest
import torch

from fmixbert.labels.leaning import dictionary_scores
from fmixbert.training.batches import Labelled
from fmixbert.training.linear_teacher import teach

COMMON, RARE = 10, 20  # Token 10 + label is a class's usual word, and 20 + label its other one.


def rows(labels, *words):
    labels = torch.tensor(labels)
    texts = [np.array([0, *(word + label for word in words), 2], np.int32) for label in labels]
    return Labelled(texts, labels)


def taught(labelled, validation, pool, rounds=3, scores=None):
    scores = np.empty((len(validation) + len(pool), 0)) if scores is None else scores
    return teach(labelled, validation, pool.sequences, scores, rounds)


def accuracy(guesses, labels):
    return np.mean(guesses.argmax(1) == np.asarray(labels))


@pytest.mark.parametrize(("rounds", "expected"), [(0, 0.5), (3, 1)])
def test_it_learns_from_the_pool_a_word_that_no_label_has(rounds, expected):
    even = [0, 1] * 50
    pool = rows(even, RARE) + rows(even, COMMON, RARE)
    validation = rows(even, COMMON) + rows(even, RARE)
    lesson = taught(rows(even, COMMON), validation, pool, rounds)
    assert accuracy(lesson.guesses[:100], even) == expected
    polarity = dict(zip(lesson.tokens, lesson.polarities, strict=True))
    assert polarity[COMMON] < -0.5 < polarity[0] < 0.5 < polarity[COMMON + 1]


@pytest.mark.parametrize(("sign", "words"), [(1, []), (-1, [COMMON])])
def test_a_dictionary_counts_only_as_far_as_it_agrees_with_the_labels(sign, words):
    both = rows([0, 1] * 50, *words)
    scores = sign * torch.cat([both.labels] * 2).numpy()[:, None]
    assert accuracy(taught(both, both, both, scores=scores).guesses, both.labels) == 1


def test_neutral_is_found_between_the_others_without_a_word_of_its_own():
    three = rows([0, 1, 2] * 40)
    scores = torch.cat([three.labels] * 2).numpy()[:, None]
    assert accuracy(taught(three, three, three, scores=scores).guesses, three.labels) == 1


def test_a_pool_with_few_complaints_gets_few_such_guesses():
    random = np.random.default_rng(0)
    validation, pool = rows([0, 1] * 300), rows([0] * 20 + [1] * 980)
    scores = 2 * torch.cat([validation.labels, pool.labels]).numpy() + random.normal(size=1600)
    guesses = taught(validation, validation, pool, scores=scores[:, None]).guesses
    assert 10 < (guesses.argmax(1) == 0).sum() < 80  # At even shares, about 170.


@pytest.mark.parametrize(
    ("language", "texts"),
    [
        ("en", ["not good at all", "a blue shirt", "really good"]),
        ("zh", ["很不满意", "蓝色衬衫", "非常满意"]),
    ],
)
def test_the_dictionaries_tell_complaint_from_praise(language, texts):
    signs = np.sign(dictionary_scores(texts, language))
    assert {tuple(column) for column in signs.T} == {(-1, 0, 1)}


def test_a_language_without_a_dictionary_has_no_score():
    assert dictionary_scores(["sehr gut"], "de").shape == (1, 0)
