"""What `submit`, `schedule` and `retrain` share: compiling, uploading and awaiting a pipeline."""

import os
import re
import tempfile
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, get_args

from fmixbert.api.training import pipeline_settings
from fmixbert.core.errors import InputError, OutageError
from fmixbert.core.home import tracking_server
from fmixbert.core.links import kubeflow_page
from fmixbert.core.progress import status
from fmixbert.pipelines.profile import PROFILE_OPTIONS, Profile, profile_from
from fmixbert.settings import Settings
from fmixbert.settings.scoring import monitor_settings

if TYPE_CHECKING:
    from fmixbert.pipelines.kubeflow import Job, Kubeflow
    from fmixbert.pipelines.watching import Ending

Kind = Literal["train", "tune", "study", "monitor"]

_UI_VARIABLE = "KF_PIPELINES_UI_ENDPOINT"  # KFP's own, for a host that serves only the API


@dataclass(frozen=True)
class Plan:
    """Which pipeline to run, with which settings, on which cluster."""

    kind: Kind
    settings: Settings
    profile: Profile
    model: str | None = None  # the one to monitor
    data_bytes: int | None = None  # None if unknown

    @classmethod
    def of(cls, kind: Kind, options: dict[str, Any]) -> Self:
        if kind not in get_args(Kind):
            raise InputError(f"The pipeline is train, tune, study or monitor; got {kind!r}.")
        others = {name: one for name, one in options.items() if name not in PROFILE_OPTIONS}
        model, profile = others.pop("model", None), profile_from(options)
        if kind == "monitor":
            if not profile.bucket:
                raise InputError(
                    "The monitor pipeline writes its predictions to a bucket. Give "
                    "--bucket s3://BUCKET/fmixbert, or a profile with a bucket."
                )
            return cls(kind, monitor_settings(others), profile, str(model or "champion"))
        if model is not None:
            raise InputError(f"--model has no effect on the {kind} pipeline. Leave it out.")
        settings = pipeline_settings(kind, others)
        searches = kind == "train" and settings.tune.trials
        return cls("tune" if searches else kind, settings, profile)

    def check_settings(self) -> None:
        """Refuse a setting that the methods do not read. On this machine, ingest does so."""
        from fmixbert.methods import check_settings

        check_settings(self.settings, self.settings.study.methods if self.kind == "study" else ())

    def compile(self, output: Path, is_scheduled: bool = False) -> None:
        from kfp.compiler import Compiler

        from fmixbert.pipelines.cluster import Cluster
        from fmixbert.pipelines.monitor import monitoring_pipeline
        from fmixbert.pipelines.study import study_pipeline
        from fmixbert.pipelines.train import training_pipeline
        from fmixbert.pipelines.tune import tuning_pipeline

        settings, bucket = self.settings, self.profile.bucket
        if bucket and not settings.translate.cache:
            settings = settings.changed({"translate.cache": f"{bucket}/translations"})
        cluster = Cluster(self.profile, is_scheduled=is_scheduled)
        if self.model:
            pipeline = monitoring_pipeline(settings, cluster, self.model, self.data_bytes)
        else:
            build = {"train": training_pipeline, "tune": tuning_pipeline, "study": study_pipeline}
            pipeline = build[self.kind](settings, cluster)
        pipeline.pipeline_spec.default_pipeline_root = self.profile.pipeline_root or ""
        output.parent.mkdir(parents=True, exist_ok=True)
        Compiler().compile(pipeline, str(output))


@dataclass(frozen=True)
class Submission:
    """A plan, its data, and the Kubeflow that is to run it."""

    host: str
    data: str
    plan: Plan

    @cached_property
    def kubeflow(self) -> "Kubeflow":
        from fmixbert.pipelines.kubeflow import Kubeflow

        return Kubeflow(self.host, self.plan.profile.namespace)

    @cached_property
    def profile(self) -> Profile:
        """The plan's profile, with the server's own release and address."""
        given = self.plan.profile
        version = str(self.kubeflow.release or given.release)
        return given.model_copy(update={"kubeflow_version": version, "kubeflow_url": self.site})

    @property
    def site(self) -> str:
        """The address of Kubeflow's pages."""
        return os.environ.get(_UI_VARIABLE) or self.plan.profile.kubeflow_url or self.kubeflow.host

    def url(self, page: Literal["runs", "recurringrun"], identifier: str) -> str:
        return kubeflow_page(self.site, page, identifier)

    def check(self) -> None:
        from fmixbert.pipelines.inputs import check_for_pods

        self.plan.check_settings()
        check_for_pods(self.data, self.plan.settings, self.plan.profile, self.plan.model)

    def upload(self, is_scheduled: bool = False, **parameters: str) -> "Job":
        """Upload the data and the pipeline, and return what starts a run of them."""
        from fmixbert.pipelines.inputs import size_of, uploaded
        from fmixbert.pipelines.kubeflow import Job

        kind, profile = self.plan.kind, self.profile
        # First, since it shows whether the token is good before gigabytes are uploaded.
        experiment = self.kubeflow.experiment(self.plan.settings.name)
        # The bucket expires uploads/, but a schedule reads its copy for as long as it runs.
        prefix = f"{profile.bucket}/{'data' if is_scheduled else 'uploads'}"
        parameters["data"], settings = uploaded(self.data, self.plan.settings, prefix)
        name = re.sub(r"[^a-z0-9]+", "-", f"{settings.name}-{kind}".lower())
        with tempfile.TemporaryDirectory(prefix="fmixbert-") as folder:
            file = Path(folder, "pipeline.yaml")
            size = size_of(parameters["data"]) if kind == "monitor" else None
            plan = replace(self.plan, settings=settings, profile=profile, data_bytes=size)
            plan.compile(file, is_scheduled)
            version = self.kubeflow.upload(name, file)
        return Job(
            name, experiment, *version, parameters, profile.service_account, profile.pipeline_root
        )

    def wait(self, run_id: str) -> "Ending":
        """Show the run's steps until it ends. A failure's message ends with the run's link."""
        from fmixbert.pipelines.watching import Watcher

        url = self.url("runs", run_id)
        try:
            ending = Watcher(self.kubeflow, run_id, self.profile.deadline).wait()
        except KeyboardInterrupt:
            status(f"Stopped waiting. The run may still be going: {url}")
            raise
        except (InputError, OutageError) as error:
            raise type(error)(f"{error} The run may still be going: {url}") from None
        if ending.failure is None:
            return ending
        self._close_mlflow_runs(run_id, "KILLED" if ending.state == "CANCELED" else "FAILED")
        return replace(ending, failure=f"{ending.failure}\nThe run's logs are at {url}")

    def _close_mlflow_runs(self, run_id: str, state: str) -> None:
        """Close what a killed pod left open, if MLflow is in reach. Otherwise the next run does."""
        if tracking_server():
            from fmixbert.tracking.access import check_server
            from fmixbert.tracking.leases import close_runs_of

            with suppress(Exception):  # The run's own failure says more.
                check_server()
                close_runs_of(self.plan.settings.name, run_id, state)
