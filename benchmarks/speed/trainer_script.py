"""The rival's whole program: read the file, train, and print validation F1 at each evaluation."""

import argparse
import shutil
import time
from pathlib import Path

import numpy as np
import polars as pl
import transformers
from sklearn.metrics import roc_curve

from benchmarks.trainer import TUNED, rival_classifier, trainer_for

_ROWS_BETWEEN_CHECKS, _PATIENCE, _EPOCHS = 1024, 3, 2


def best_balanced_f1(logits: np.ndarray, labels: np.ndarray) -> float:
    """Macro F1 on equal classes, at the best threshold for these very rows."""
    wrong, found, _ = roc_curve(labels, logits[:, 1] - logits[:, 0])
    return np.max(found / (1 + found + wrong) + (1 - wrong) / (3 - found - wrong))


class Stopping(transformers.TrainerCallback):
    def __init__(self, patience: float, until: float, seconds: float) -> None:
        self.patience, self.until, self.end = patience, until, time.monotonic() + seconds
        self.curve: list[float] = []

    def on_evaluate(self, args, state, control, metrics, **_) -> None:
        self.curve.append(metrics["eval_merit"])
        print(self.curve[-1], flush=True)
        is_stale = len(self.curve) - np.argmax(self.curve) > self.patience
        if is_stale or self.curve[-1] >= self.until or time.monotonic() > self.end:
            control.should_training_stop = True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export")
    parser.add_argument("encoder", type=Path)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--defaults", action="store_true")
    parser.add_argument("--until", type=float, default=np.inf)
    parser.add_argument("--seconds", type=float, default=np.inf)
    given = parser.parse_args()
    rated = pl.read_csv(given.export).drop_nulls("stars")
    train, validation = (
        (rows["review"].to_list(), (rows["stars"] > 3).cast(int).to_list())
        for rows in (rated.filter(fold="train"), rated.filter(fold="validation"))
    )
    arguments = {} if given.defaults else TUNED | {"num_train_epochs": _EPOCHS}
    trainer = trainer_for(
        rival_classifier(given.encoder, ["negative", "positive"], given.seed, not given.defaults),
        train,
        validation,
        measure=best_balanced_f1,
        seed=given.seed,
        eval_strategy="steps",
        eval_steps=_ROWS_BETWEEN_CHECKS // arguments.get("per_device_train_batch_size", 8),
        **arguments,
    )
    patience = np.inf if given.defaults else _PATIENCE
    trainer.add_callback(Stopping(patience, given.until, given.seconds))
    trainer.train()
    shutil.rmtree(trainer.args.output_dir)
