"""Data-parallel training under torchrun, with the results of a single process.

Mixing pairs rows from all over a batch. So every rank draws the whole batch and takes the whole
loss, which costs next to nothing, and only the passes through the network are shared out.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn import functional

from fmixbert.model.classifier import Classifier
from fmixbert.model.hardware import best_device
from fmixbert.model.packing import Packing, TokenIds

Step = Callable[[float], tuple[Tensor, dict[str, Tensor | float]]]

_LEAST_STEPS, _LEAST_ROWS_OF_A_RANK = 1000, 32


@contextmanager
def process_group() -> Iterator[None]:
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if best_device().type == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def useful_ranks(gpus: int, steps: int, batch_size: int) -> int:
    """Return how many of the GPUs a training can keep busy, and at least one.

    A rank takes many seconds to start, and exchanges every gradient in every step.
    """
    return max(1, min(gpus, batch_size // _LEAST_ROWS_OF_A_RANK)) if steps >= _LEAST_STEPS else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def ranks() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def on_any_rank(is_so: bool) -> bool:
    return bool(_summed(torch.tensor(int(is_so)))) if ranks() > 1 else is_so


def with_averaged_gradients(classifier: Classifier, step: Step) -> Step:
    """DDP watches a module's forward pass, which here is a method's whole step."""
    if ranks() == 1:
        return step
    module = nn.ModuleList([classifier])
    module.forward = step
    return nn.parallel.DistributedDataParallel(module, broadcast_buffers=False)


def shared_pass(
    compute: Callable[[Tensor, Packing], Tensor],
    tokens: Tensor,
    packing: Packing,
    per_token: bool = False,
) -> Tensor:
    """`compute(tokens, packing)`, of which each rank does an equal part of the tokens.

    The result has a row for each sequence, or `per_token`, and every rank gets all of it.
    """
    if not 1 < ranks() <= len(packing.lengths):
        return compute(tokens, packing)
    first, end = _bounds(packing.lengths, ranks())[rank() : rank() + 2]
    before, after = (int(part.sum()) for part in (packing.lengths[:first], packing.lengths[end:]))
    own = compute(tokens[before : len(tokens) - after], Packing(packing.lengths[first:end]))
    gaps = (before, after) if per_token else (first, len(packing.lengths) - end)
    return _summed(functional.pad(own, (0, 0, *gaps)))


def shared_logits(
    classifier: Classifier,
    sequences: Sequence[TokenIds],
    advance: Callable[[int], None] = lambda _: None,
) -> Tensor:
    """Return the logits on the classifier's device. Each rank scores a part, and gets them all."""
    if ranks() == 1:
        return classifier.device_logits(sequences, advance)
    logits = torch.zeros(len(sequences), len(classifier.classes), device=classifier.device)
    own = slice(rank(), None, ranks())
    logits[own] = classifier.device_logits(sequences[own], lambda tokens: advance(tokens * ranks()))
    return _summed(logits)


def _bounds(lengths: Tensor, parts: int) -> list[int]:
    """Where to cut the sequences into parts of about equal tokens, none of them empty."""
    middles, bounds = lengths.cumsum(0) - lengths / 2, [0]
    for part in range(1, parts):
        even = int((middles < lengths.sum() * part / parts).sum())
        bounds.append(min(max(even, bounds[-1] + 1), len(lengths) - parts + part))
    return [*bounds, len(lengths)]


class _Sum(torch.autograd.Function):
    """Over the ranks. Backwards too, which is the factor that DDP's mean then takes out."""

    @staticmethod
    def forward(_: Any, own: Tensor) -> Tensor:
        distributed.all_reduce(total := own.clone(memory_format=torch.contiguous_format))
        return total

    @staticmethod
    def backward(_: Any, gradient: Tensor) -> Tensor:
        return _Sum.forward(_, gradient)


_summed: Callable[[Tensor], Tensor] = _Sum.apply
