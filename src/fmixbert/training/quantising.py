"""Whether a trained model may score in int8: only if it then finds the same complaints."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from fmixbert.evaluation.metrics import confusion_matrix, scores
from fmixbert.model.encoder import EncoderClassifier
from fmixbert.model.int8 import has_fast_int8, in_int8, measure_ranges, on_cpu
from fmixbert.model.scorer import Scorer
from fmixbert.progress import note
from fmixbert.training.batches import Labelled
from fmixbert.training.parallel import shared_logits
from fmixbert.training.texts import TrainingTexts

_MEASURED_TEXTS = 256
_ALLOWED_LOSS = {"negative_recall": 0.005, "mcc": 0.01}


def with_int8(scorer: Scorer, validation: Labelled, texts: TrainingTexts) -> Scorer:
    """The scorer with its int8 ranges, or as it is if they cannot be shown to do no harm."""
    full = scorer.classifier
    if not isinstance(full, EncoderClassifier) or not has_fast_int8():
        note("int8 is left off: it needs a transformer, and a CPU with VNNI.")
        return scorer

    def scored(logits: Tensor) -> dict[str, float]:
        answers = (logits.numpy() + np.array(scorer.manifest.offsets)).argmax(1)
        confusion = confusion_matrix(validation.labels.numpy(), answers, len(texts.classes))
        return {name: float(one) for name, one in scores(confusion, texts.class_shares).items()}

    ranges = measure_ranges(full, full.encode(texts.labelled[0][:_MEASURED_TEXTS]))
    before, after = (
        scored(shared_logits(one, validation.sequences))
        for one in (full, in_int8(on_cpu(full), ranges))
    )
    is_harmless = all(after[name] >= before[name] - loss for name, loss in _ALLOWED_LOSS.items())
    moves = (
        f"{name.replace('_', ' ')} {before[name]:.3f} to {after[name]:.3f}"
        for name in _ALLOWED_LOSS
    )
    note(f"int8 is {'on' if is_harmless else 'left off'}: validation {', '.join(moves)}.")
    return replace(scorer, int8_ranges=ranges) if is_harmless else scorer
