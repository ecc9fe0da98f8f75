"""F_MixBERT+'s guesses: the teacher's, joined with those of a linear model on token counts.

The two make different mistakes, so together they know more than a student could learn alone.
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from scipy.special import log_softmax
from torch import Tensor

from fmixbert.evaluation.decision import calibrate
from fmixbert.evaluation.metrics import Floats, equal_shares, row_weights
from fmixbert.model.packing import TokenIds
from fmixbert.training.batches import Labelled

_WEIGHTS = np.linspace(0, 1, 11)
_MAX_FITTED_OF_A_CLASS = 100_000


def joint_guesses(
    teacher: Callable[[list[TokenIds]], Tensor],
    labelled: Labelled,
    validation: Labelled,
    pool: list[TokenIds],
    most_weight: float,
) -> Tensor:
    """[pool, classes] probabilities, calibrated as if the classes were equally common.

    The validation rows only set the linear model's weight, up to `most_weight`, and the threshold.
    """
    sequences, labels = validation.sequences + pool, validation.labels.numpy()
    first = _standardised(teacher(sequences).double().numpy())
    second = _standardised(_by_counts(labelled, sequences))
    shares = equal_shares(first.shape[1])

    def joined(weight: float) -> Floats:
        logits = (1 - weight) * first + weight * second
        scale, bias = calibrate(logits[: len(labels)], labels, shares)
        return np.asarray(log_softmax(scale * logits + bias, axis=1))

    best = max(
        map(joined, _WEIGHTS * most_weight),
        key=lambda one: row_weights(labels, shares) @ one[np.arange(len(labels)), labels],
    )
    return torch.from_numpy(best[len(labels) :]).exp().float()


def _by_counts(labelled: Labelled, sequences: Sequence[TokenIds]) -> Floats:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression

    fitted = labelled.first_of_each_class(_MAX_FITTED_OF_A_CLASS)
    counts = TfidfVectorizer(analyzer=_tokens_and_pairs, sublinear_tf=True, min_df=2)
    model = LogisticRegression(class_weight="balanced", max_iter=200)
    model.fit(counts.fit_transform(fitted.sequences), fitted.labels.numpy())
    return np.asarray(model.predict_log_proba(counts.transform(sequences)))


def _tokens_and_pairs(sequence: TokenIds) -> list[int]:
    ids = sequence.astype(np.int64)
    return [*ids.tolist(), *((ids[:-1] + 1) << 32 | ids[1:]).tolist()]


def _standardised(logits: Floats) -> Floats:
    centred = logits - logits.mean(1, keepdims=True)
    centred -= centred.mean(0)
    return np.asarray(centred / max(centred.std(), 1e-9))
