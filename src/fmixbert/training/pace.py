"""How long a method takes on this machine, from a few real steps."""

import time
from dataclasses import dataclass

import torch

from fmixbert.methods import METHODS
from fmixbert.settings import Settings
from fmixbert.training.loop import fit
from fmixbert.training.recipe import Recipe
from fmixbert.training.teacher import Teacher

_WARM_UP, _TIMED = 1, 3
_SCORED = 64


@dataclass(frozen=True)
class Pace:
    step: float  # seconds
    scored_text: float


def measure_pace(recipe: Recipe, settings: Settings) -> Pace:
    texts, teacher = recipe.texts, None
    if METHODS[settings.method].guesser == "teacher":
        pool = texts.pool[: settings.train.pool_draws]
        shape = len(pool), max(map(len, pool), default=1), len(texts.classes)
        teacher = Teacher(torch.ones(shape), weights={}, curve=[])
    method = recipe.build(settings, teacher)
    ends: list[float] = []
    # The steps cost the same at any rate, and at this one they cannot diverge.
    still = settings.train.model_copy(update={"learning_rate": 0, "head_learning_rate": 0})
    fit(
        method,
        _WARM_UP + _TIMED,
        still,
        title=f"timing {METHODS[settings.method].title}",
        observe=lambda *_: ends.append(time.monotonic()),
    )
    sequences = method.classifier.encode(texts.labelled[0][:_SCORED])
    started = time.monotonic()
    method.classifier.logits(sequences)
    scored = (time.monotonic() - started) / len(sequences)
    return Pace(step=(ends[-1] - ends[_WARM_UP - 1]) / _TIMED, scored_text=scored)
