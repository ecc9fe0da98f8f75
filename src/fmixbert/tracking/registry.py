"""The versions of one registered model, and its `champion` and `challenger` aliases."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import mlflow
from mlflow.exceptions import MlflowException

from fmixbert.errors import InputError
from fmixbert.lineage import Check, Lineage
from fmixbert.settings import Settings
from fmixbert.tracking.identity import provenance
from fmixbert.tracking.packaging import log_model
from fmixbert.tracking.store import connect

CHAMPION = "champion"
CHALLENGER = "challenger"
_CHECKPOINT = "artifacts/checkpoint"


class Registry:
    def __init__(self, name: str) -> None:
        self.name = name
        self.client = connect()

    def aliases(self) -> dict[str, int]:
        try:
            aliases = self.client.get_registered_model(self.name).aliases
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return {}
        return {alias: int(version) for alias, version in aliases.items()}

    def champion(self) -> int | None:
        return self.aliases().get(CHAMPION)

    def versions(self) -> dict[int, str]:
        """The run that made each version, oldest first."""
        found = self.client.search_model_versions(f"name = '{self.name}'")
        return dict(sorted((int(one.version), one.run_id or "") for one in found))

    def tags(self, version: int) -> dict[str, str]:
        return dict(self.client.get_model_version(self.name, str(version)).tags)

    def resolve(self, reference: str) -> int:
        """The version that a number or an alias stands for."""
        aliases, versions = self.aliases(), self.versions()
        version = int(reference) if reference.isdecimal() else aliases.get(reference.lstrip("@"))
        if version in versions:
            return version
        if not versions:
            raise InputError(f"No model {self.name!r} is registered yet. Run `fmixbert run DATA`.")
        choices = [*aliases, *map(str, list(versions)[-5:])]
        raise InputError(
            f"The model {self.name!r} has no version or alias {reference!r}. "
            f"Choose with --model: {', '.join(choices)}."
        )

    @contextmanager
    def checkpoint(self, version: int) -> Iterator[Path]:
        """A temporary copy of a version's weights and tokenizer."""
        with tempfile.TemporaryDirectory(prefix="fmixbert-") as folder:
            model = mlflow.artifacts.download_artifacts(
                f"models:/{self.name}/{version}", dst_path=folder
            )
            yield Path(model, _CHECKPOINT)

    def add_version(
        self, checkpoint: Path, run_id: str, lineage: Lineage, settings: Settings
    ) -> int:
        """Register the run's model, once however often the step is retried."""
        for version, its_run in self.versions().items():
            if its_run == run_id:
                return version
        uri, model_id = log_model(checkpoint, list(lineage.export.labelled), run_id)
        try:
            self.client.create_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        tags = provenance(lineage, settings)
        created = self.client.create_model_version(self.name, uri, run_id, tags, model_id=model_id)
        return int(created.version)

    def record_verdict(self, version: int, checks: Sequence[Check]) -> None:
        """A version that passed every check becomes the champion; any other, the challenger."""
        reasons = [f"{check.name}: {check.detail}" for check in checks if not check.passed]
        verdict = f"refused. {'. '.join(reasons)}" if reasons else "passed"
        self.client.set_model_version_tag(self.name, str(version), "gate", verdict)
        alias = CHALLENGER if reasons else CHAMPION
        self.client.set_registered_model_alias(self.name, alias, str(version))
