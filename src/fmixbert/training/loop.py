"""The one training loop. A method decides what a batch is and what its loss is."""

import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fmixbert.core.errors import InputError
from fmixbert.core.lineage import Counts
from fmixbert.core.process import keep_freed_memory
from fmixbert.core.progress import note, progress_bar
from fmixbert.evaluation.metrics import confusion_matrix, equal_shares, mean_auc, scores
from fmixbert.evaluation.records import Curve
from fmixbert.model.classifier import Classifier
from fmixbert.model.hardware import best_device
from fmixbert.model.packing import TokenIds
from fmixbert.settings.training import TrainSettings
from fmixbert.training.batches import Batches, Labelled
from fmixbert.training.checkpoints import Checkpoint
from fmixbert.training.parallel import shared_logits, with_averaged_gradients

# Told the step and its measurements. It may raise, to stop the training.
Observer = Callable[[int, dict[str, float]], None]

# A step's figures, by name. They stay on the device until they are reported, so no step waits.
Figures = dict[str, Tensor | float]

_CURVE_POINTS = 40


class Objective(ABC):
    """A network with its batches and its loss: what a method builds, and the loop trains."""

    def __init__(self, classifier: Classifier, batches: list[Batches]) -> None:
        """All of `batches` share the generator that makes the objective's random choices."""
        self.classifier, self.batches = classifier, batches
        self.teacher_curve: Curve = []

    @abstractmethod
    def loss(self, progress: float) -> tuple[Tensor, Figures]:
        """Return the next batch's loss, and any other figures worth a curve.

        `progress` runs from 0 at the first step to 1 at the last.
        """

    def pseudo_label_counts(self) -> Counts:
        return dict.fromkeys(self.classifier.classes, 0)


@dataclass(frozen=True)
class Schedule:
    steps: int
    learning_rate: float
    head_learning_rate: float


@dataclass
class _Progress:
    """What a checkpoint holds besides the weights, the optimizer and the generators."""

    step: int = 0
    recent: dict[str, list[Tensor | float]] = field(default_factory=dict)
    observed: dict[int, dict[str, float]] = field(default_factory=dict)
    best_auc: float = -math.inf
    best_step: int = 0
    best_weights: list[Tensor] = field(default_factory=list)
    best_logits: Tensor = field(default_factory=lambda: torch.empty(0))


def fit(
    objective: Objective,
    schedule: Schedule,
    settings: TrainSettings,
    *,
    title: str,
    observe: Observer,
    validation: Labelled | None = None,
    checkpoint: Checkpoint | None = None,
) -> tuple[int, Tensor]:
    """Train in place, and keep the step with the best validation AUC, or else the last.

    Returns that step and its validation logits.
    """
    keep_freed_memory()
    classifier, steps = objective.classifier, schedule.steps
    optimizer = _optimizer(classifier, schedule, settings)
    peaks = [group["lr"] for group in optimizer.param_groups]
    trained = [weight for group in optimizer.param_groups for weight in group["params"]]
    warmup = max(1, round(settings.warmup * steps))
    check_steps = _evenly(settings.checks, steps) if validation else set()
    report_steps = _evenly(_CURVE_POINTS, steps) | check_steps

    done = _Progress()
    if checkpoint and (saved := checkpoint.load()):
        done = _restore(saved, objective, optimizer, trained)
        note(f"{title}: carrying on from step {done.step} of {steps}")
        for step, measured in done.observed.items():
            observe(step, measured)

    next_loss = with_averaged_gradients(classifier.train(), objective.loss)
    signals = checkpoint.deferring_signals() if checkpoint else nullcontext()
    with progress_bar(title, steps - done.step) as advance, signals:
        for step in range(done.step + 1, steps + 1):
            factor = min(step / warmup, (steps - step + 1) / max(1, steps - warmup))
            for group, peak in zip(optimizer.param_groups, peaks, strict=True):
                group["lr"] = peak * factor
            loss, details = next_loss((step - 1) / max(1, steps - 1))
            loss.backward()
            torch.nn.utils.clip_grad_norm_(trained, 1.0, foreach=True)
            optimizer.step()
            optimizer.zero_grad()

            done.step = step
            for name, value in {"loss": loss.detach(), **details}.items():
                done.recent.setdefault(name, []).append(value)
            if step in report_steps:
                measured = {name: fmean(map(float, all_)) for name, all_ in done.recent.items()}
                if not math.isfinite(measured["loss"]):
                    raise InputError(
                        f"Training diverged by step {step}. Lower train.learning_rate."
                    )
                done.recent, done.observed[step] = {}, measured
                if validation and step in check_steps:
                    logits = shared_logits(classifier, validation.sequences).cpu()
                    measured |= _validation_scores(logits, validation.labels)
                    if measured["validation_auc"] >= done.best_auc:
                        done.best_auc, done.best_step = measured["validation_auc"], step
                        done.best_logits = logits
                        done.best_weights = [one.detach().to("cpu", copy=True) for one in trained]
                observe(step, measured)
            if checkpoint and (checkpoint.is_due() or step == steps):
                checkpoint.save(
                    _state(done, objective, optimizer if step < steps else None, trained)
                )
                if checkpoint.is_stopping:
                    break
            advance(1)
    classifier.eval()
    _assign(trained, done.best_weights or trained)
    return done.best_step or steps, done.best_logits


def score(classifier: Classifier, sequences: list[TokenIds], title: str) -> Tensor:
    """Return the logits of the sequences, with a progress bar."""
    with progress_bar(title, sum(map(len, sequences))) as advance:
        return shared_logits(classifier, sequences, advance).cpu()


def _state(
    done: _Progress,
    objective: Objective,
    optimizer: torch.optim.Optimizer | None,
    trained: list[Tensor],
) -> dict[str, Any]:
    return {
        "progress": vars(done),
        "weights": [weight.detach() for weight in trained],
        "optimizer": optimizer and optimizer.state_dict(),
        "batches": [torch.tensor(one.rest) for one in objective.batches],
        "numpy": objective.batches[0].random.bit_generator.state,
        "torch": torch.get_rng_state(),
        "cuda": [torch.cuda.get_rng_state()] if best_device().type == "cuda" else [],
    }


def _restore(
    saved: dict[str, Any],
    objective: Objective,
    optimizer: torch.optim.Optimizer,
    trained: list[Tensor],
) -> _Progress:
    _assign(trained, saved["weights"])
    if saved["optimizer"]:
        optimizer.load_state_dict(saved["optimizer"])
    for batches, rest in zip(objective.batches, saved["batches"], strict=True):
        batches.rest = deque(rest.tolist())
    objective.batches[0].random.bit_generator.state = saved["numpy"]
    torch.set_rng_state(saved["torch"])
    if saved["cuda"] and best_device().type == "cuda":
        torch.cuda.set_rng_state(saved["cuda"][0])
    return _Progress(**saved["progress"])


@torch.no_grad()
def _assign(weights: list[Tensor], values: list[Tensor]) -> None:
    for weight, value in zip(weights, values, strict=True):
        weight.copy_(value)


def _evenly(points: int, steps: int) -> set[int]:
    return {math.ceil(steps * point / points) for point in range(1, points + 1)}


def _optimizer(
    classifier: Classifier, schedule: Schedule, settings: TrainSettings
) -> torch.optim.Optimizer:
    head = set(classifier.last_layer.parameters())
    body = [one for one in classifier.parameters() if one.requires_grad and one not in head]
    groups: list[dict[str, Any]] = [
        {"params": [one for one in body if one.dim() > 1], "weight_decay": settings.weight_decay},
        {"params": [one for one in body if one.dim() == 1]},
        {"params": [*classifier.last_layer.parameters()], "lr": schedule.head_learning_rate},
    ]
    return torch.optim.AdamW(groups, lr=schedule.learning_rate, weight_decay=0, fused=True)


def _validation_scores(logits: Tensor, known: Tensor) -> dict[str, float]:
    log_probabilities = logits.double().log_softmax(1).numpy()
    labels, classes = np.asarray(known), logits.shape[1]
    confusion = confusion_matrix(labels, log_probabilities.argmax(1), classes)
    return {
        "validation_auc": mean_auc(log_probabilities, labels),
        "validation_macro_f1": float(scores(confusion, equal_shares(classes))["macro_f1"]),
    }
