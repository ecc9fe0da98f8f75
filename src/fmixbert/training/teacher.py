"""MixBERT's fixed teacher, reduced to what its students need."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from safetensors.torch import load_file, save_file
from torch import Tensor

from fmixbert.evaluation.records import Curve

_TENSORS, _CURVE, _OPINIONS = "teacher.safetensors", "teacher_curve.json", "opinions"


@dataclass(frozen=True)
class Teacher:
    opinions: Tensor  # its probabilities for the pool, [texts, views, classes]
    weights: dict[str, Tensor]  # empty unless students start from them
    curve: Curve

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (folder / _TENSORS).exists():
            return None
        tensors = load_file(folder / _TENSORS)
        return cls(tensors.pop(_OPINIONS), tensors, json.loads((folder / _CURVE).read_bytes()))

    def save(self, folder: Path) -> None:
        save_file({_OPINIONS: self.opinions, **self.weights}, folder / _TENSORS)
        (folder / _CURVE).write_text(json.dumps(self.curve))
