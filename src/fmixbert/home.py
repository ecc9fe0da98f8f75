"""The folder that holds local state: MLflow's database and artifacts, runs and caches."""

import os
from pathlib import Path
from urllib.parse import quote

STORAGE_VARIABLE = "FMIXBERT_OPTUNA_STORAGE"
_DATABASE = "mlflow.db"


def home_path() -> Path:
    return Path(os.environ.get("FMIXBERT_HOME") or ".fmixbert").expanduser().resolve()


def home_folder(*parts: str) -> Path:
    """A folder inside the home, created if need be."""
    folder = home_path().joinpath(*parts)
    is_new = not home_path().exists()
    folder.mkdir(parents=True, exist_ok=True)
    if is_new:
        # Customers' reviews end up here, often inside someone's repository.
        (home_path() / ".gitignore").write_text("*\n")
    return folder


def tracking_server() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def local_tracking_uri() -> str:
    return f"sqlite:///{quote((home_path() / _DATABASE).as_posix())}"


def has_tracking_store() -> bool:
    return bool(tracking_server()) or (home_path() / _DATABASE).exists()
