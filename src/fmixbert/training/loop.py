"""The one training loop. A method decides what a batch is and what its loss is."""

import math
from collections import defaultdict
from collections.abc import Callable
from statistics import fmean
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from fmixbert.errors import InputError
from fmixbert.evaluation.metrics import confusion_matrix, equal_shares, mean_auc, scores
from fmixbert.model.classifier import Classifier
from fmixbert.progress import progress_bar
from fmixbert.settings import TrainSettings
from fmixbert.training.batches import Labelled

# Told the step and its measurements. It may raise, to stop the training.
Observer = Callable[[int, dict[str, float]], None]

_CURVE_POINTS = 40


class Method(Protocol):
    @property
    def classifier(self) -> Classifier: ...

    def loss(self, progress: float) -> tuple[Tensor, dict[str, float]]:
        """The next batch's loss, and any other figures worth a curve.

        `progress` runs from 0 at the first step to 1 at the last.
        """


def fit(
    method: Method,
    steps: int,
    settings: TrainSettings,
    *,
    title: str,
    observe: Observer,
    validation: Labelled | None = None,
) -> int:
    """Train in place. Keep the step with the best validation AUC, or the last; return it."""
    classifier = method.classifier
    optimizer = _optimizer(classifier, settings)
    warmup = max(1, round(settings.warmup * steps))
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / warmup, (steps - step) / max(1, steps - warmup))
    )
    trained = [weight for group in optimizer.param_groups for weight in group["params"]]
    check_steps = _evenly(settings.checks, steps) if validation else set()
    report_steps = _evenly(_CURVE_POINTS, steps) | check_steps
    recent: defaultdict[str, list[float]] = defaultdict(list)
    best_auc, best_step, best_weights = -math.inf, steps, trained

    classifier.train()
    with progress_bar(title, steps) as advance:
        for step in range(1, steps + 1):
            loss, details = method.loss((step - 1) / max(1, steps - 1))
            if not loss.isfinite():
                raise InputError(f"Training diverged at step {step}. Lower train.learning_rate.")
            loss.backward()
            torch.nn.utils.clip_grad_norm_(trained, 1.0, foreach=True)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()

            for name, value in {"loss": loss.item(), **details}.items():
                recent[name].append(value)
            if step in report_steps:
                measured = {name: fmean(values) for name, values in recent.items()}
                recent.clear()
                if validation and step in check_steps:
                    measured |= _validate(classifier, validation)
                    if measured["validation_auc"] >= best_auc:
                        best_auc, best_step = measured["validation_auc"], step
                        best_weights = [weight.detach().to("cpu", copy=True) for weight in trained]
                observe(step, measured)
            advance(1)
    classifier.eval()
    with torch.no_grad():
        for weight, best in zip(trained, best_weights, strict=True):
            weight.copy_(best)
    return best_step


def _evenly(points: int, steps: int) -> set[int]:
    return {math.ceil(steps * point / points) for point in range(1, points + 1)}


def _optimizer(classifier: Classifier, settings: TrainSettings) -> torch.optim.Optimizer:
    head = set(classifier.last_layer.parameters())
    body = [one for one in classifier.parameters() if one.requires_grad and one not in head]
    groups: list[dict[str, Any]] = [
        {"params": [one for one in body if one.dim() > 1], "weight_decay": settings.weight_decay},
        {"params": [one for one in body if one.dim() == 1]},
        {"params": [*classifier.last_layer.parameters()], "lr": settings.head_learning_rate},
    ]
    return torch.optim.AdamW(groups, lr=settings.learning_rate, weight_decay=0, fused=True)


def _validate(classifier: Classifier, validation: Labelled) -> dict[str, float]:
    log_probabilities = classifier.logits(validation.sequences).double().log_softmax(1).numpy()
    labels, classes = np.asarray(validation.labels), len(classifier.classes)
    confusion = confusion_matrix(labels, log_probabilities.argmax(1), classes)
    return {
        "validation_auc": mean_auc(log_probabilities, labels),
        "validation_macro_f1": float(scores(confusion, equal_shares(classes))["macro_f1"]),
    }
