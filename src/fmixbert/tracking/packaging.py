"""A checkpoint as an MLflow model that loads without this project and holds no pickle."""

import shutil
import tempfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import mlflow
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

import fmixbert

# Another name than ours, or loading a model would hide an installed fmixbert.
_CARRIED_PACKAGE = "fmixbert_scoring"
_REQUIREMENTS = ("mlflow", "torch", "transformers", "safetensors", "numpy", "pandas")


def log_model(checkpoint: Path, classes: Sequence[str], run_id: str) -> tuple[str, str]:
    """Return the model's URI and its id."""
    signature = ModelSignature(
        inputs=Schema([ColSpec("string", "text")]),
        outputs=Schema(
            [ColSpec("string", "sentiment"), *(ColSpec("double", f"p_{name}") for name in classes)]
        ),
    )
    with tempfile.TemporaryDirectory() as scratch, mlflow.start_run(run_id):
        info = mlflow.pyfunc.log_model(
            name="model",
            python_model=str(Path(__file__).with_name("pyfunc_model.py")),
            artifacts={"checkpoint": str(checkpoint)},
            code_paths=[str(_copy_scoring_code(Path(scratch)))],
            signature=signature,
            # Without a local suffix such as "+cpu", which PyPI does not serve.
            pip_requirements=[f"{one}=={version(one).partition('+')[0]}" for one in _REQUIREMENTS],
        )
    return info.model_uri, info.model_id


def _copy_scoring_code(folder: Path) -> Path:
    ours, copy = Path(fmixbert.__file__).parent, folder / _CARRIED_PACKAGE
    shutil.copytree(ours / "model", copy / "model", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("__init__.py", "errors.py", "text.py"):
        shutil.copy(ours / name, copy)
    return copy
