"""Train what is missing from the results folder, then print the tables."""

import argparse
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.cases import CASES, Case
from benchmarks.quality.ours import ABLATIONS, ours
from benchmarks.quality.results import Result, paired_gain, result_path
from benchmarks.quality.rivals import RIVALS, ceiling
from benchmarks.timing import print_header, print_row

OURS, CEILING, TRAINER = "fmixbert", "ceiling", "Trainer, class weights"
COMPARED = {**RIVALS, OURS: ours, CEILING: ceiling}
CONTESTANTS = COMPARED | ABLATIONS


def train(case: Case, contestant: str, path: Path) -> None:
    started, model, corpus = time.monotonic(), CONTESTANTS[contestant](case), case.drawn()
    stored = {"shares": corpus.lineage.export.class_shares}
    for fold in ("validation", "test"):
        texts, labels = corpus.labelled(fold)
        stored |= {fold: model(texts), f"{fold}_labels": labels}
    np.savez(path, **stored)
    print(f"{path.stem}: {time.monotonic() - started:.0f} s", file=sys.stderr, flush=True)


def print_tables(found: dict[tuple[str, str], dict[int, Result]], cases: list[str]) -> None:
    def mean(case: str, name: str) -> float:
        return np.mean([one.f1() for one in found[case, name].values()])

    def cell(case: str, name: str) -> str:
        seeds = [one.f1() for one in found[case, name].values()]
        if len(seeds) < 2:
            return f"{seeds[0]:.3f}" if seeds else ""
        return f"{np.mean(seeds):.3f} ± {np.std(seeds, ddof=1):.3f} ({len(seeds)})"

    def pairs(case: str, first: str, second: str) -> list[tuple[Result, Result]]:
        others = found[case, second]
        return [(one, others[seed]) for seed, one in found[case, first].items() if seed in others]

    print_header("balanced macro F1 (seeds)", *cases)
    for name in COMPARED:
        print_row(name, *(cell(case, name) for case in cases))
    rivals = {case: [name for name in RIVALS if pairs(case, OURS, name)] for case in cases}
    if not all(TRAINER in rivals[case] and found[case, CEILING] for case in cases):
        return
    best = {case: max(rivals[case], key=lambda name: mean(case, name)) for case in cases}
    against_best = [pairs(case, OURS, best[case]) for case in cases]
    gains = np.array([np.mean([own.f1() - its.f1() for own, its in one]) for one in against_best])
    gaps = np.array([mean(case, CEILING) - mean(case, best[case]) for case in cases])
    errors = ([one.calibration_errors for one in found[case, OURS].values()] for case in cases)
    print_row("gain on the best rival", *(paired_gain([one]) for one in against_best))
    print_row("share of the gap closed", *(f"{one:.0%}" for one in gains / gaps))
    print_row(
        "calibration error (by chance)",
        *("{:.3f} ({:.3f})".format(*np.mean(one, 0)) for one in errors),
    )
    print(f"\nPooled: {paired_gain(against_best)}, {gains.sum() / gaps.sum():.0%} of the gap.")
    print(f"Against {TRAINER}: {paired_gain([pairs(case, OURS, TRAINER) for case in cases])}.")

    print_header("change to the default", *cases)
    for name in ABLATIONS:
        paired = [pairs(case, name, OURS) for case in cases]
        print_row(name, *(paired_gain([one]) if one else "" for one in paired))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the review sets")
    parser.add_argument("--results", type=Path, default=Path("build/quality"))
    parser.add_argument("--cases", nargs="+", choices=CASES, default=[*CASES])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--train", nargs="*", choices=CONTESTANTS, default=[*COMPARED])
    parser.add_argument("--ablate", nargs="*", choices=CASES, default=[], help="on these cases")
    given = parser.parse_args()
    given.results.mkdir(parents=True, exist_ok=True)
    results = {key: {} for key in product(given.cases, CONTESTANTS)}
    for seed, name, contestant in product(given.seeds, given.cases, CONTESTANTS):
        case = Case(given.data, name, seed)
        path = result_path(given.results, case, contestant)
        is_asked = contestant in given.train or (contestant in ABLATIONS and name in given.ablate)
        if is_asked and not path.exists():
            train(case, contestant, path)
        if path.exists():
            results[name, contestant][seed] = Result.load(path)
    print_tables(results, given.cases)
