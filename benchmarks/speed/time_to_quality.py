"""From a raw file to a model: `fmixbert run` against a Trainer script, each as a whole process.

The file has a case's 4,100 labels and its held-out rows; the other reviews are unrated.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.cases import CASES, Case
from benchmarks.speed.trainer_script import best_balanced_f1
from benchmarks.timing import print_header, print_row
from fmixbert import load
from fmixbert.data.corpus import HAS_LABEL, IS_TRAINING
from fmixbert.pretrained import choose_encoder, download

_DEFAULTS_CUT_OFF = 10  # times fmixbert's short run
_BUDGETS = {"default": [], "short": ["plus.least_steps=30", "train.checks=1"]}


def write_export(case: Case, path: Path, assignments: list[str]) -> None:
    rows = case.drawn("split.unlabelled=null", *assignments).reviews
    rows = rows.filter(IS_TRAINING | (pl.int_range(pl.len()).over("fold", "label") < 500))
    stars = pl.when(HAS_LABEL).then(pl.col("label").replace_strict({"negative": 1}, default=5))
    rows.select(review="text", stars=stars, fold="fold").write_csv(path)


def trainer_curve(export: Path, encoder: Path, *options: object) -> list[tuple[float, float]]:
    """Seconds since the process began, and validation F1, at each evaluation."""
    command = [sys.executable, "-m", "benchmarks.speed.trainer_script", export, encoder, *options]
    caches = dict.fromkeys(("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"), "1024")
    started = time.monotonic()
    with subprocess.Popen(
        map(str, command), stdout=subprocess.PIPE, env=os.environ | caches
    ) as run:
        return [(time.monotonic() - started, float(line)) for line in run.stdout]


def our_run(export: Path, home: Path, assignments: list[str]) -> tuple[float, float, float]:
    """Seconds until the model is trained, and until it is registered; its validation F1."""
    os.environ["FMIXBERT_HOME"] = str(home)
    variables = {name: one for name, one in os.environ.items() if name != "GOMP_SPINCOUNT"}
    command = [sys.executable, "-m", "fmixbert", "run", export, "--json"]
    command += [f"--set={one}" for one in assignments]
    started, pipes = time.monotonic(), {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=variables, text=True, **pipes) as run:
        ends = {line.split(" ")[0]: time.monotonic() - started for line in run.stderr}
        version = json.load(run.stdout)["model_version"]
    rows = pl.read_csv(export).filter(fold="validation")
    scored = load(version).predict(rows["review"].to_list())[["p_negative", "p_positive"]]
    f1 = best_balanced_f1(np.log(scored.to_numpy()), (rows["stars"] > 3).to_numpy())
    return ends["train-fmix"], ends["register"], f1


def measure(case: Case, encoder: str | None, with_defaults: bool, scratch: Path) -> None:
    assignments = [f"seed={case.seed}", *([f"model.encoder={encoder}"] if encoder else [])]
    write_export(case, export := scratch / "reviews.csv", assignments)
    folder = download(choose_encoder(case.settings(*assignments).model, "en"))
    runs = {
        name: our_run(export, scratch / name, assignments + more) for name, more in _BUDGETS.items()
    }
    curve = trainer_curve(export, folder, "--seed", case.seed)
    soonest, best = max(curve, key=lambda point: point[1])
    defaults = ""
    if with_defaults:
        limit = _DEFAULTS_CUT_OFF * runs["short"][0]
        options = "--defaults", "--seed", case.seed, "--until", best, "--seconds", limit
        seconds, last = trainer_curve(export, folder, *options)[-1]
        defaults = f"{seconds:.0f} s" if last >= best else f"not reached in {seconds:.0f} s"
    for name, (trained, registered, ours) in runs.items():
        print_row(
            f"{case.name}, {encoder or 'MiniLM'}, {name}",
            f"{best:.3f} at {soonest:.0f} s (stops at {curve[-1][0]:.0f} s)",
            f"{ours:.3f} at {trained:.0f} s (registered at {registered:.0f} s)",
            f"{soonest / trained:.2f}x" if ours >= best else "not reached",
            defaults,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=["flipkart", "clothing"])
    parser.add_argument("--encoder")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--defaults", action=argparse.BooleanOptionalAction, default=True)
    given = parser.parse_args()
    print_header("case", "tuned Trainer's best", "fmixbert", "sooner by", "Trainer's defaults")
    for name in given.cases:
        with tempfile.TemporaryDirectory() as scratch:
            case = Case(given.data, name, given.seed)
            measure(case, given.encoder, given.defaults, Path(scratch))
