"""F_MixBERT+'s teacher: a regression on token counts, joined with sentiment dictionaries.

Each round, it learns again from its own guesses, and so from the words of the whole pool. On few
labels it then guesses as well as a fine-tuned encoder, in about a second.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, softmax

from fmixbert.evaluation.decision import weigh_opinions
from fmixbert.evaluation.metrics import Floats, Integers, equal_shares
from fmixbert.model.packing import TokenIds
from fmixbert.training.batches import Labelled

_LEAST_TEXTS = 3  # that a token, or a pair of tokens, must occur in
_PENALTY = 5
_SHARPENING = 2
_SHARE_ROUNDS, _LEAST_SHARE = 30, 0.01


@dataclass(frozen=True)
class Lesson:
    guesses: Floats  # [pool, classes] probabilities
    tokens: Integers
    polarities: Floats  # of those tokens: above zero for praise, and about one for a typical use


def teach(
    labelled: Labelled,
    validation: Labelled,
    pool: list[TokenIds],
    dictionary_scores: Floats,  # [validation and then pool, dictionaries], higher for praise
    rounds: int,
) -> Lesson:
    """The validation rows only weigh the opinions against each other, and place the thresholds."""
    labels, answers = labelled.labels.numpy(), validation.labels.numpy()
    classes = int(labels.max()) + 1
    scale = np.linspace(-1, 1, classes)  # The classes are in order, from negative to positive.
    sequences = [*labelled.sequences, *pool, *validation.sequences]
    tokens, singles, pairs = _counts(sequences)
    features, _ = _tf_idf(sparse.hstack([singles, pairs], format="csr"))
    learnt = len(labels) + len(pool)
    judged = features[np.r_[learnt : len(sequences), len(labels) : learnt]]

    def guess(targets: Floats, weights: Floats) -> Floats:
        by_class = _regression(features, targets, weights).predict(judged)
        # A few neutral labels say little, but neutral also lies between the other two.
        leanings = [*dictionary_scores.T, *([by_class @ scale] if classes > 2 else [])]
        opinions = np.stack([by_class, *(np.outer(one, scale) for one in leanings)], axis=-1)
        return _joined(opinions, answers)

    known, evenly = np.eye(classes)[labels], _evening_weights(labels)
    targets, weights = known, evenly
    for _ in range(rounds + 1 if pool else 0):
        logits = guess(targets, weights)
        targets = np.vstack([known, softmax(_SHARPENING * logits, axis=1)])
        weights = np.r_[np.sqrt(evenly), _evening_weights(logits.argmax(1))]
    guesses = softmax(logits, axis=1) if pool else np.empty((0, classes))
    return Lesson(guesses, tokens, _polarities(singles, targets @ scale, weights))


def _joined(opinions: Floats, answers: Integers) -> Floats:
    """[validation and then pool, classes, opinions] to the pool's logits."""
    opinions = opinions - opinions.mean(1, keepdims=True)
    opinions = (opinions - opinions.mean(0)) / opinions.std((0, 1)).clip(1e-9)
    checked, rest = np.split(opinions, [len(answers)])
    weights, bias = weigh_opinions(checked, answers, equal_shares(opinions.shape[1]))
    even = log_softmax(rest @ weights + bias, axis=1)
    # Left even, a pool with few complaints gives mostly false ones. Moved all the way to the
    # pool's own shares, it loses the hard ones. Neutral keeps its place between the other two.
    negative, *_, positive = np.log(_class_shares(even))
    return np.asarray(even + np.linspace(negative, positive, even.shape[1]) / 2)


def _class_shares(even: Floats) -> Floats:
    """By expectation-maximisation, from log-probabilities that assume equal shares."""
    shares = np.ones(even.shape[1])
    for _ in range(_SHARE_ROUNDS):
        shares = softmax(even + np.log(shares), axis=1).mean(0).clip(_LEAST_SHARE)
    return shares


def _polarities(singles: sparse.csr_matrix, leanings: Floats, weights: Floats) -> Floats:
    features, rarity = _tf_idf(singles)
    polarities = _regression(features, leanings, weights).coef_ * rarity
    typical = np.sqrt(np.average(polarities**2, weights=singles.getnnz(0)))
    return np.asarray(polarities / max(typical, 1e-9))


def _counts(sequences: Sequence[TokenIds]) -> tuple[Integers, sparse.csr_matrix, sparse.csr_matrix]:
    """The tokens that count, which texts have each, and which have each pair of neighbours."""
    ids = np.concatenate(sequences).astype(np.int64)
    owners = np.repeat(np.arange(len(sequences)), [len(one) for one in sequences])

    def presence(keys: Integers, rows: Integers) -> tuple[Integers, sparse.csr_matrix]:
        distinct, columns = np.unique(keys, return_inverse=True)
        shape = len(sequences), len(distinct)
        found = sparse.csr_matrix((np.ones(len(keys), bool), (rows, columns)), shape)
        is_common = found.getnnz(0) >= _LEAST_TEXTS
        return distinct[is_common], found[:, is_common]

    is_pair = owners[1:] == owners[:-1]
    _, pairs = presence((ids[:-1] << 32 | ids[1:])[is_pair], owners[1:][is_pair])
    return *presence(ids, owners), pairs


def _tf_idf(counts: sparse.csr_matrix) -> tuple[sparse.csr_matrix, Floats]:
    from sklearn.feature_extraction.text import TfidfTransformer

    weighing = TfidfTransformer()
    return weighing.fit_transform(counts), weighing.idf_


def _regression(features: sparse.csr_matrix, targets: Floats, weights: Floats) -> Any:
    """On as many of the first rows as there are targets."""
    from sklearn.linear_model import Ridge

    return Ridge(_PENALTY, tol=1e-2).fit(features[: len(targets)], targets, weights)


def _evening_weights(classes: Integers) -> Floats:
    counts = np.bincount(classes)
    return np.asarray(len(classes) / np.count_nonzero(counts) / counts[classes])
