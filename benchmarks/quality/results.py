"""Each contestant's logits, kept so that a stopped benchmark resumes, and what they come to."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import log_softmax

from benchmarks.cases import Case
from fmixbert.evaluation.decision import calibrate, choose_offsets
from fmixbert.evaluation.metrics import equal_shares, row_weights, scores

_BINS, _RESAMPLES = 15, 2000


def result_path(folder: Path, case: Case, contestant: str) -> Path:
    return folder / f"{case.name}, seed {case.seed}, {contestant}.npz"


@dataclass(frozen=True)
class Result:
    labels: np.ndarray
    answers: np.ndarray
    calibration_errors: tuple[float, float]

    @classmethod
    def load(cls, path: Path) -> Self:
        """Every contestant gets fmixbert's own calibration and threshold, from validation rows."""
        stored = np.load(path)
        checked, labels, shares = (
            stored["validation_labels"],
            stored["test_labels"],
            stored["shares"],
        )
        scale, bias = calibrate(stored["validation"].astype(float), checked, shares)
        validation, test = (
            log_softmax(scale * stored[fold] + bias, axis=1) for fold in ("validation", "test")
        )
        offsets = choose_offsets(validation, checked, equal_shares(len(shares)), "macro_f1")
        return cls(labels, (test + offsets).argmax(1), _calibration_errors(test, labels, shares))

    def f1(self, resampled: bool = False) -> np.ndarray:
        """Balanced macro F1. The resamples depend on the labels alone, so they are paired."""
        classes, random = self.labels.max() + 1, np.random.default_rng(len(self.labels))
        rows = []
        for label in range(classes):
            answers = np.eye(classes)[self.answers[self.labels == label]]
            count = len(answers)
            if resampled:
                rows.append(random.multinomial(count, [1 / count] * count, _RESAMPLES) @ answers)
            else:
                rows.append(answers.sum(0))
        return scores(np.stack(rows, axis=-2), equal_shares(classes))["macro_f1"]


def paired_gain(cases: list[list[tuple[Result, Result]]]) -> str:
    """The mean over cases and seeds, with a 95% interval over both test texts and seeds."""
    random, gains, resamples = np.random.default_rng(0), [], []
    for pairs in cases:
        gains.append(np.mean([ours.f1() - theirs.f1() for ours, theirs in pairs]))
        by_seed = np.array([ours.f1(True) - theirs.f1(True) for ours, theirs in pairs])
        seeds = random.integers(len(pairs), size=by_seed.shape)
        resamples.append(np.take_along_axis(by_seed, seeds, 0).mean(0))
    low, high = np.quantile(np.mean(resamples, 0), [0.025, 0.975])
    return f"{np.mean(gains):+.3f} ({low:+.3f} to {high:+.3f})"


def _calibration_errors(
    log_probabilities: np.ndarray, labels: np.ndarray, shares: np.ndarray
) -> tuple[float, float]:
    """Of the likeliest class, in equal bins, with the rows weighed to the export's mix.

    The second is what chance alone would give exact probabilities, on this many rows.
    """
    confidence, weights = np.exp(log_probabilities.max(1)), row_weights(labels, shares)
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)

    def error(is_right: np.ndarray) -> float:
        return np.abs(np.bincount(bins, weights * (is_right - confidence))).sum()

    by_chance = np.random.default_rng(0).random((200, len(labels))) < confidence
    return error(log_probabilities.argmax(1) == labels), np.mean([*map(error, by_chance)])
