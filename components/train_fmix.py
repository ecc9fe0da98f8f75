from kfp.dsl import Dataset, Input, Model, Output

from fmixbert.components.base import component


@component
def train_fmix(
    settings: str, split: Input[Dataset], model: Output[Model], baselines: Output[Model]
) -> None:
    """Train the chosen method and any baselines, and calibrate them on the validation rows."""
    from pathlib import Path

    from fmixbert.steps import train_fmix as step

    step.train_fmix(settings, Path(split.path), Path(model.path), Path(baselines.path))
