"""Two CPU ranks against one. Run as a module, this file is what each rank does."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tests.methods.samples import build, data_at, ignore, train

from fmixbert.training import parallel
from fmixbert.training.checkpoints import CheckpointFolder

SHORT = "train.teacher_max_steps=4", "train.max_steps=4", "train.precision=fp32"
METHODS = ["f_mixbert", "f_mixbert_plus", "mixmatchnl", "textcnn"]


def trained(encoder, method, observe=ignore, checkpoints=None):
    options = {"observe": observe, "checkpoints": checkpoints}
    return train(data_at(3, 20), encoder, *SHORT, f"method={method}", **options)


def results(encoder):
    """Each method's gradients at its first step, and its losses over all steps."""
    found = {}
    for method in METHODS:
        built = build(data_at(3, 20), encoder, *SHORT, f"method={method}")
        step = parallel.with_averaged_gradients(built.classifier.eval(), built.loss)
        step(1.0)[0].backward()
        found[method] = [one.grad for one in built.classifier.parameters() if one.requires_grad]
    curve = trained(encoder, "f_mixbert").record.student_curve
    return found | {"curve": [{name: float(one) for name, one in at.items()} for at in curve]}


def test_two_ranks_match_one_and_stop_at_the_same_step(tiny_encoder, tmp_path):
    torchrun = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    module = ["--nproc-per-node=2", "--module", "tests.training.test_parallel"]
    finished = subprocess.run(
        [sys.executable, "-m", *torchrun, *module, tiny_encoder, tmp_path],
        env=os.environ
        | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": "", "PYTHONSAFEPATH": ""},
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
        check=False,
    )
    assert finished.returncode == 0, finished.stderr
    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    torch.testing.assert_close(first, torch.load(tmp_path / "alone.pt"), atol=1e-5, rtol=1e-3)
    assert torch.load(tmp_path / "bert.pt")["progress"]["step"] == 2


@given(st.lists(st.integers(1, 500), min_size=1, max_size=40), st.integers(1, 8))
def test_every_rank_gets_some_sequences_and_about_equal_tokens(lengths, ranks):
    ranks = min(ranks, len(lengths))
    bounds = parallel._bounds(torch.tensor(sorted(lengths)), ranks)
    parts = torch.tensor(sorted(lengths)).tensor_split(bounds[1:-1])
    assert len(parts) == ranks
    assert min(map(len, parts)) > 0
    assert max(part.sum() for part in parts) <= sum(lengths) / ranks + max(lengths)


@pytest.mark.parametrize(
    ("gpus", "steps", "batch_size", "ranks"),
    [(8, 999, 512, 1), (8, 1000, 512, 8), (8, 5000, 128, 4), (8, 5000, 63, 1), (8, 5000, 8, 1)],
)
def test_a_small_job_leaves_gpus_free(gpus, steps, batch_size, ranks):
    assert parallel.useful_ranks(gpus, steps, batch_size) == ranks


def signal_one_rank(step, _):
    if step == 2 and parallel.rank() == 1:
        signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    encoder, folder = map(Path, sys.argv[1:])
    if os.environ["RANK"] == "0":  # Here, as the test's own process may use a GPU.
        torch.save(results(encoder), folder / "alone.pt")
    with parallel.process_group():
        torch.save(results(encoder), folder / f"rank{parallel.rank()}.pt")
        with suppress(KeyboardInterrupt):
            trained(encoder, "bert", signal_one_rank, CheckpointFolder(folder))
