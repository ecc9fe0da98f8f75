"""Calibration and decision thresholds, both from validation rows."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from fmixbert.evaluation.metrics import Floats, Integers, confusion_matrix, row_weights, scores

_REACH = 8.0
_GRID_POINTS = {2: 321, 3: 65}


def calibrate(
    logits: Floats, labels: Integers, shares: Sequence[float]
) -> tuple[float, list[float]]:
    """The scale and bias that make `scale * logits + bias` likeliest at the given class shares."""
    (scale,), bias = weigh_opinions(logits[..., None], labels, shares)
    return float(scale), bias.tolist()


def weigh_opinions(
    opinions: Floats, labels: Integers, shares: Sequence[float]
) -> tuple[Floats, Floats]:
    """The same for `opinions @ scales + bias`, where `opinions` is [rows, classes, opinions]."""
    weights, count = row_weights(labels, shares), opinions.shape[-1]
    # Platt's soft targets keep the scale finite when validation rows separate perfectly.
    doubt = 1 / (len(labels) + 2)
    targets = np.eye(len(shares))[labels] * (1 - doubt) + doubt * np.asarray(shares)

    def loss(fit: Floats) -> float:
        logits = opinions @ fit[:count] + fit[count:]
        return float(-weights @ (targets * log_softmax(logits, axis=1)).sum(1))

    # A scale below zero would turn a model that learnt the opposite into a good one.
    bounds = [*[(0.01, 100)] * count, *[(None, None)] * len(shares)]
    fit = minimize(loss, np.r_[np.ones(count), np.zeros(len(shares))], bounds=bounds, tol=1e-12).x
    return fit[:count], fit[count:]


def choose_offsets(
    log_probabilities: Floats,
    labels: Integers,
    shares: Sequence[float],
    metric: str,
    negative_recall_floor: float = 0,
) -> list[float]:
    """Per-class offsets with the best `metric` among those that keep negative recall at the floor.

    With two classes, offsets (t, 0) answer "negative" once its probability passes 1 / (1 + e^t).
    """
    classes = len(shares)

    def best_of(candidates: Floats) -> Floats:
        answers = ((log_probabilities + offsets).argmax(1) for offsets in candidates)
        measured = scores(
            np.stack([confusion_matrix(labels, one, classes) for one in answers]), shares
        )
        merit = np.where(
            measured["negative_recall"] >= negative_recall_floor, measured[metric], -np.inf
        )
        # Of equally good offsets, the middle one is farthest from a validation mistake.
        best = candidates[merit >= merit.max() - 1e-12]
        return np.asarray(best[np.abs(best - np.median(best, axis=0)).sum(1).argmin()])

    def grid(reach: float, points: int) -> Floats:
        steps = np.linspace(-reach, reach, points)
        return np.array([(*one, 0.0) for one in product(steps, repeat=classes - 1)])

    # This one always answers "negative", so some candidate meets any floor.
    certain = np.eye(classes)[0] * (np.ptp(log_probabilities) + 1)
    points = _GRID_POINTS[classes]
    chosen = best_of(np.vstack([grid(_REACH, points), certain]))
    if classes > 2:
        # This grid is coarse: a class that is barely told apart can fall between its points.
        chosen = best_of(chosen + grid(2 * _REACH / (points - 1), points // 2 + 1))
    return [round(float(offset), 6) for offset in chosen]
