"""Saving a checkpoint as an MLflow model that loads without this project and holds no pickle."""

import hashlib
import shutil
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import mlflow

_REQUIREMENTS = ("mlflow", "torch", "transformers", "safetensors", "numpy", "scipy", "pandas")
_SCORING_CODE = (
    "model/*.py",
    "core/errors.py",
    "core/gpus.py",
    "core/progress.py",
    "core/task_log.py",
    "core/text.py",
)


def save_model(checkpoint: Path, classes: Sequence[str], folder: Path, extras: Path | None) -> None:
    """Write the MLflow model to `folder`. The files in `extras` join the checkpoint's.

    The model has no signature. An input schema would allow either named columns or plain strings,
    and the model takes both. MLServer cannot load a signature that has only outputs.
    """
    with tempfile.TemporaryDirectory(prefix="fmixbert-") as scratch:
        package = _copy_scoring_code(Path(scratch))
        mlflow.pyfunc.save_model(
            str(folder),
            python_model=str(Path(__file__).with_name("pyfunc_model.py")),
            artifacts={"checkpoint": str(checkpoint)},
            code_paths=[str(package)],
            model_config={"package": package.name},
            metadata={"classes": list(classes)},
            # Without a local suffix such as "+cpu", which PyPI does not serve.
            pip_requirements=[f"{one}=={version(one).partition('+')[0]}" for one in _REQUIREMENTS],
            # Otherwise MLflow copies the working folder's uv.lock and pyproject.toml.
            uv_project_path=scratch,
        )
    if extras:
        shutil.copytree(extras, folder / "artifacts" / checkpoint.name, dirs_exist_ok=True)


def _copy_scoring_code(parent: Path) -> Path:
    """Copy the scoring code into a package that is named after its contents.

    One process can then load models of different releases.
    """
    root = Path(__file__).parents[1]
    files = sorted(file for pattern in _SCORING_CODE for file in root.glob(pattern))
    digest = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    package = parent / f"fmixbert_scoring_{digest[:12]}"
    for file in files:
        copy = package / file.relative_to(root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    for folder in (package, package / "core"):
        (folder / "__init__.py").touch()
    return package
