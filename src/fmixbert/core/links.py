"""The addresses of a run's pages, and the variables by which a pod learns them."""

from typing import Literal

from pydantic import BaseModel

KUBEFLOW_RUN_VARIABLE = "FMIXBERT_KUBEFLOW_RUN"
KUBEFLOW_URL_VARIABLE = "FMIXBERT_KUBEFLOW_URL"
MLFLOW_URL_VARIABLE = "FMIXBERT_MLFLOW_URL"


class Links(BaseModel):
    """Where the MLflow server shows a run, and where it hands out the run's report."""

    mlflow_url: str
    report: str


def kubeflow_page(site: str, page: Literal["runs", "recurringrun"], identifier: str) -> str:
    return f"{site.rstrip('/')}/#/{page}/details/{identifier}"
