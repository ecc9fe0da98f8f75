"""train-fmix: train the model, and any baselines beside it, under a new MLflow run."""

import os
from pathlib import Path, PurePosixPath

import torch

from fmixbert.core.errors import FmixbertError, InputError
from fmixbert.core.fingerprints import work_key
from fmixbert.core.home import CHECKPOINTS_VARIABLE
from fmixbert.core.lineage import Lineage
from fmixbert.core.progress import note
from fmixbert.data import s3
from fmixbert.data.corpus import Corpus
from fmixbert.evaluation.records import TrainingRecord
from fmixbert.methods import METHODS
from fmixbert.methods.base import TRAINING_SECTIONS
from fmixbert.model.hardware import best_device
from fmixbert.settings import Settings
from fmixbert.steps.decorator import step
from fmixbert.steps.ranks import run_on_ranks
from fmixbert.steps.reuse import reuse_or_run
from fmixbert.steps.training import train_baselines, train_in, training_inputs
from fmixbert.tracking.runs import close_killed_runs, is_active, new_run
from fmixbert.training.checkpoints import CheckpointFolder
from fmixbert.training.parallel import rank, useful_ranks


@step
def train_fmix(settings: Settings, split: Path, model: Path, baselines: Path) -> str:
    if settings.tune.trials:
        raise InputError("This pipeline does not search. Compile one with --pipeline tune.")
    gpus = torch.cuda.device_count() if best_device().type == "cuda" else 0
    if (processes := settings.train.processes or 0) > gpus > 0:
        raise InputError(f"train.processes is {processes}, and there are {gpus} GPUs. Lower it.")
    read = settings.affecting("name", "baselines", *TRAINING_SECTIONS)
    key = work_key("train-fmix", read, settings.data.synthetic, split)

    def work(checkpoints: Path) -> str:
        close_killed_runs(settings.name, "training", key)
        (remote := RemoteCheckpoints(key)).fetch(checkpoints)
        ranks = processes or _automatic_ranks(gpus, settings, split)
        run_on_ranks(ranks, _train, settings, key, split, checkpoints, model, baselines)
        remote.delete()
        return _described(TrainingRecord.load(model), Corpus.load(split).lineage)

    return reuse_or_run(
        work, [model, baselines], key, lambda: is_active(TrainingRecord.load(model).run_id)
    )


def _automatic_ranks(gpus: int, settings: Settings, split: Path) -> int:
    if gpus <= 1:
        return 1
    inputs = training_inputs(Corpus.load(split))
    steps = 0 if inputs.data.unmeasured else METHODS[settings.method].steps(inputs, settings)
    ranks = useful_ranks(gpus, steps, settings.train.batch_size)
    if ranks < gpus:
        note(
            f"Using {ranks} of {gpus} GPUs, as {steps} steps of {settings.train.batch_size} rows "
            "are too little work for more. train.processes overrides this."
        )
    return ranks


def _described(record: TrainingRecord, lineage: Lineage) -> str:
    encoder = lineage.encoder.name.rpartition("/")[2]
    if lineage.unmeasured:
        return f"{encoder} as it is, as too few reviews are rated to train on"
    share = f"; the network reads {record.network_share:.0%}" if record.network_share < 1 else ""
    return (
        f"{record.title} on {encoder} ({record.hardware}); kept step {record.best_step} of "
        f"{record.student_curve[-1]['step']:.0f}; validation MCC {record.validation_mcc:.3f}{share}"
    )


def _train(
    settings: Settings, key: str, split: Path, checkpoints: Path, model: Path, baselines: Path
) -> None:
    """Train on this rank. Only the first one tracks and saves."""
    corpus, folder = Corpus.load(split), CheckpointFolder(checkpoints, RemoteCheckpoints(key).store)
    inputs = training_inputs(corpus, equal_steps=False, checkpoints=folder)
    if rank() > 0:
        train_baselines(settings, split, None, baselines, folder)
        train_in(None, inputs, settings)
        return
    with new_run(settings, corpus.lineage, tags={"training": key}) as run:
        train_baselines(settings, split, run, baselines, folder)
        train_in(run, inputs, settings).save(model)


class RemoteCheckpoints:
    """A copy of the checkpoints in S3, which outlives a lost node. It needs a bucket to be set."""

    def __init__(self, key: str) -> None:
        root = os.environ.get(CHECKPOINTS_VARIABLE, "")
        if root and not root.startswith(s3.SCHEME):
            raise InputError(f"{CHECKPOINTS_VARIABLE} must start with {s3.SCHEME}; got {root!r}.")
        self.prefix = f"{root.rstrip('/')}/{key}/" if root else None

    def fetch(self, folder: Path) -> None:
        for address in s3.list_objects(self.prefix) if self.prefix else ():
            s3.download(address, folder / PurePosixPath(address).name)

    def store(self, checkpoint: Path) -> None:
        try:
            if self.prefix:
                s3.upload(checkpoint, self.prefix + checkpoint.name)
        except FmixbertError as error:  # An outage must not end the work that this protects.
            note(f"a checkpoint was not stored: {error}")

    def delete(self) -> None:
        try:
            if self.prefix:
                s3.delete(self.prefix)
        except FmixbertError as error:
            note(f"the checkpoints were not deleted: {error}")
