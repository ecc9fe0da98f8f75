"""Counts of scored reviews, and the share of complaints that they imply.

Counts are arrays of shape [label, flagged, score bin]. They add, so the counts of a file's parts
can be merged into those of the whole.
"""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

Counts = NDArray[np.float64]

NEGATIVE, OTHER, UNRATED = range(3)
BINS = 100
SCORES = (np.arange(BINS) + 0.5) / BINS  # the `p_negative` that each bin stands for
MIN_OF_A_CLASS = 5  # Fewer rated reviews say nothing about the model's errors.
_Z = NormalDist().inv_cdf(0.975)
# A batch or a slice is never quite like the reviews that the errors were measured on. Its errors
# are allowed to differ from them by as much again as sampling alone would make them.
_SHIFT_ALLOWANCE = 2
_SHARES = np.linspace(0, 1, 2001)


class Share(BaseModel):
    """A share of reviews, with its 95% interval."""

    estimate: float
    low: float
    high: float

    def in_words(self, rows: int) -> str:
        """Return the share as a number of reviews, such as "about 146 (120 to 171)"."""
        estimate, low, high = (round(rows * one) for one in (self.estimate, self.low, self.high))
        return f"{estimate:,}" if low == high else f"about {estimate:,} ({low:,} to {high:,})"


def count(
    labels: ArrayLike, flagged: ArrayLike, p_negative: ArrayLike, weights: ArrayLike = 1.0
) -> Counts:
    """Count reviews by their label (NEGATIVE, OTHER or UNRATED), flag and score."""
    counts = np.zeros((3, 2, BINS))
    places = np.asarray(labels, int), np.asarray(flagged, int), bin_of(p_negative)
    np.add.at(counts, places, np.asarray(weights))
    return counts


def bin_of(p_negative: ArrayLike) -> NDArray[np.int64]:
    return np.asarray(np.minimum((np.asarray(p_negative) * BINS).astype(int), BINS - 1))


def _flags_as_scores(counts: Counts) -> Counts:
    replaced = np.zeros_like(counts)
    replaced[:, 0, 0], replaced[:, 1, -1] = counts.sum(2).T
    return replaced


def has_both_classes(counts: Counts) -> bool:
    return bool(counts[:UNRATED].sum((1, 2)).min() >= MIN_OF_A_CLASS)


def negative_share(batch: Counts, errors: Counts, by_flag: bool = False) -> Share:
    """Estimate the share of complaints among the batch's reviews. Rated ones count as rated.

    `errors` counts rated reviews that show how the model scores each class. Without them the
    estimate is the mean score, and the interval spans all that the unrated reviews could be.
    `by_flag` uses the flags in place of the scores, which an older model's `errors` lack.
    """
    negative, _, unrated = rows = batch.sum((1, 2))
    if unrated and has_both_classes(errors):
        if by_flag:
            batch, errors = _flags_as_scores(batch), _flags_as_scores(errors)
        estimate, low, high = _adjusted_count(batch[UNRATED].sum(0), errors)
    else:
        estimate, low, high = batch[UNRATED].sum(0) @ SCORES, 0, unrated
    total = max(rows.sum(), 1)
    return Share(
        estimate=(negative + estimate) / total,
        low=(negative + low) / total,
        high=(negative + high) / total,
    )


def _adjusted_count(scores: Counts, errors: Counts) -> tuple[float, int, int]:
    """Return the number of complaints that explains the mean score, and its interval.

    With a share s of complaints, the mean score should be s * m1 + (1 - s) * m0, where m1 and m0
    are the classes' mean scores. That holds whatever share the model was calibrated for. The
    interval keeps every s that fits nearly as well as the best, given the noise in all three means.
    """
    rows, classes = scores.sum(), errors[:UNRATED].sum(1)
    sizes = classes.sum(1)
    means = classes @ SCORES / sizes
    # One imagined review at the far end keeps a class that shows no error yet from looking certain.
    spread = (classes * (SCORES - means[:, None]) ** 2).sum(1) + np.maximum(means, 1 - means) ** 2
    variances = spread / sizes
    mix = np.stack([_SHARES, 1 - _SHARES], axis=1)
    noise = mix @ variances / rows + _SHIFT_ALLOWANCE * mix**2 @ (variances / sizes)
    misfit = (scores @ SCORES / rows - mix @ means) ** 2 / noise
    plausible = rows * _SHARES[misfit <= misfit.min() + _Z**2]
    return rows * _SHARES[misfit.argmin()], math.floor(plausible[0]), math.ceil(plausible[-1])
