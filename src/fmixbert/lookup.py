"""Finding and loading the model that a version, an alias or a folder stands for."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from fmixbert.core.errors import InputError
from fmixbert.core.home import has_tracking_store, home_path
from fmixbert.core.process import call_in_child, in_own_process

if TYPE_CHECKING:
    import polars as pl

    from fmixbert.model.scorer import Scorer
    from fmixbert.monitoring.batch import MonitoredModel
    from fmixbert.monitoring.reference import Reference
    from fmixbert.tracking.registry import Registry

_SLOW_IMPORTS = "torch", "transformers.modeling_utils", "transformers.masking_utils"


@dataclass(frozen=True)
class FoundModel:
    checkpoint: Path
    title: str
    version: int | None = None  # None for a model folder
    test_rows: "pl.DataFrame | None" = None  # of a version that was stored without a reference

    def scorer(self, threshold: float | None = None, placeholders: Sequence[str] = ()) -> "Scorer":
        """Load the model. `placeholders` are ignored along with those that it was trained with."""
        from fmixbert.model.scorer import Scorer

        scorer = Scorer.load(self.checkpoint)
        own = scorer.manifest.cleaning
        cleaning = replace(own, placeholders=(*own.placeholders, *placeholders))
        manifest = replace(scorer.manifest, cleaning=cleaning)
        return replace(scorer, manifest=manifest).with_threshold(threshold)

    def reference(self) -> "Reference":
        """Return what the model knows of its training export. It is empty if nothing is known."""
        from fmixbert.monitoring.reference import Reference, reference_from_test_rows

        if self.test_rows is None:
            return Reference.load(self.checkpoint)
        return reference_from_test_rows(self.test_rows)

    def monitored(self, placeholders: Sequence[str]) -> "MonitoredModel":
        """Load all that `monitor` needs of the model."""
        from fmixbert.monitoring.batch import MonitoredModel
        from fmixbert.monitoring.reference import training_keys

        scorer, trained_on = self.scorer(None, placeholders), training_keys(self.checkpoint)
        return MonitoredModel(self.title, self.version, scorer, self.reference(), trained_on)


@contextmanager
def finding(model: str, name: str, with_reference: bool = False) -> Iterator[FoundModel]:
    """Yield a model whose files can be read until the block ends.

    On a few reviews, nearly all the time goes on importing MLflow and torch. So another process
    asks the registry while this one imports what scoring needs.
    """
    with tempfile.TemporaryDirectory(prefix="fmixbert-") as scratch:
        request = model, name, scratch, with_reference
        if found := model_folder(model):
            yield found
        elif "mlflow" in sys.modules:
            yield download(*request)
        else:
            with ThreadPoolExecutor(1) as pool:
                downloading = pool.submit(lambda: call_in_child(download, *request))
                for module in _SLOW_IMPORTS:
                    if not downloading.done():
                        import_module(module)
            yield downloading.result()


def model_folder(reference: str) -> FoundModel | None:
    """Find a checkpoint in the folder, or in the MLflow model that it holds.

    A folder goes before an alias of the same name.
    """
    folder = Path(reference).expanduser()
    for place in (folder, folder / "artifacts" / "checkpoint"):
        if (place / "fmixbert.json").is_file():
            return FoundModel(place, reference)
    if os.sep in reference:
        raise InputError(
            f"{reference} holds no fmixbert model. Give a version, alias or model folder."
        )
    return None


@in_own_process
def download(reference: str, name: str, folder: str, with_reference: bool = False) -> FoundModel:
    """Fetch a version or an alias from the registry, into `folder` unless it is on this disk."""
    registry = open_registry(name)
    version = registry.resolve(reference)
    found = FoundModel(registry.download(version, folder), f"{name} version {version}", version)
    if with_reference:
        from fmixbert.monitoring.reference import has_reference

        if not has_reference(found.checkpoint) and (evidence := registry.evidence(version)):
            return replace(found, test_rows=evidence.rows)
    return found


def open_registry(name: str) -> "Registry":
    """Open the registry, without creating a home where there is none."""
    if not has_tracking_store():
        raise InputError(
            f"There is no model in {home_path()}. Train one with `fmixbert run DATA`, "
            "or point FMIXBERT_HOME or MLFLOW_TRACKING_URI at where yours is."
        )
    from fmixbert.tracking.access import check_server
    from fmixbert.tracking.registry import Registry

    check_server()
    return Registry(name)
