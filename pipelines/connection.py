"""A connection to Kubeflow Pipelines: the login, the timeouts, and its errors put into words."""

import json
import os
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import kfp_server_api as api
import urllib3
from kfp import client as kfp_client

from fmixbert.core.errors import FmixbertError, InputError, OutageError

TOKEN_VARIABLE = "FMIXBERT_KFP_TOKEN"

_TIMEOUTS = 5, 60  # seconds to connect, and to answer


class Connection(kfp_client.Client):  # type: ignore[misc]
    """KFP's client, with timeouts, and without what the stock one remembers of other hosts."""

    def __init__(self, host: str) -> None:
        self.host = _checked(host)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            super().__init__(self.host, **_credentials())
        self._transport = self._run_api.api_client
        plain = self._transport.request

        def request(method: str, url: str, **options: object) -> Any:
            options["_request_timeout"] = options.get("_request_timeout") or _TIMEOUTS
            return self._send(lambda: plain(method, url, **options), url)

        self._transport.request = request

    def read(self, path: str, timeouts: tuple[float, float] | None = None) -> str:
        """Return the text at a path, for the routes and keys that KFP's own client lacks."""
        response = self._transport.call_api(
            path,
            "GET",
            auth_settings=["Bearer"],
            _preload_content=False,
            _request_timeout=timeouts,
        )
        return str(response.data.decode(errors="replace"))

    def get_kfp_healthz(self) -> Any:
        """Send no request: the constructor calls this before there is any timeout."""
        return api.V2beta1GetHealthzResponse()

    def _load_context_setting_or_default(self) -> None:
        self._context_setting = {"namespace": ""}  # ~/.config/kfp may hold another host's cookie.

    def _load_config(self, *arguments: object) -> Any:
        config = super()._load_config(*arguments)
        # A request that may have arrived is never repeated, and a login page is not followed.
        config.retries = urllib3.Retry(connect=1, read=0, other=0, redirect=False)
        config.ssl_ca_cert = os.environ.get("SSL_CERT_FILE")
        return config

    def _send(self, request: Callable[[], Any], url: str) -> Any:
        try:
            response = request()
            response.data  # noqa: B018  # Reading the body can fail too.
        except urllib3.exceptions.HTTPError as error:
            raise OutageError(
                f"Kubeflow at {self.host} does not answer ({_cause(error)})."
            ) from None
        except api.ApiException as error:
            message = _message(error)
            is_upload = "/pipelines/upload" in url and message is not None
            refusal = self._upload_refusal if is_upload else self._refusal
            raise refusal(error.status, message) from None
        if "html" in getattr(response, "urllib3_response", response).headers.get(
            "content-type", ""
        ):
            raise self._refusal(HTTPStatus.NOT_FOUND, None)
        return response

    def _upload_refusal(self, status: int, message: str | None) -> Exception:
        """Return the error for an upload. That route has only 400 and 500, and hides the cause."""
        advice = (
            f"Check that the token in {TOKEN_VARIABLE} may create pipelines in this namespace. "
            if status == HTTPStatus.BAD_REQUEST
            else ""
        )
        return (InputError if advice else FmixbertError)(
            f"Kubeflow at {self.host} refused the pipeline ({status}: {message}). {advice}"
            "The log of its deployment ml-pipeline has the cause."
        )

    def _refusal(self, status: int, message: str | None) -> Exception:
        """Return the error for a status. `message` is None if it did not come from the API."""
        said = f" It said: {message}" if message else ""
        is_login_page = HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST
        if status == HTTPStatus.UNAUTHORIZED or is_login_page:
            return InputError(
                f"Kubeflow at {self.host} asks for a login ({status}): the token is missing, "
                f"wrong or expired. Put a fresh one in {TOKEN_VARIABLE}."
            )
        if status == HTTPStatus.FORBIDDEN:
            return InputError(
                f"Kubeflow at {self.host} denies access (403). Check that the token in "
                f"{TOKEN_VARIABLE} has not expired, and may use this namespace and "
                f"service account.{said}"
            )
        if status == HTTPStatus.NOT_FOUND and message is None:
            return InputError(
                f"{self.host} is not the address of Kubeflow Pipelines. "
                "Behind Kubeflow's dashboard, --host ends in /pipeline."
            )
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
            return OutageError(f"Kubeflow at {self.host} failed to answer ({status}).{said}")
        return InputError(f"Kubeflow at {self.host} refused the request ({status}).{said}")


def _checked(host: str) -> str:
    """Return the API's address. Given none, the client would use the kubeconfig's cluster."""
    with suppress(ValueError):
        parts = urlsplit(host := host.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            if parts.username is not None:
                raise InputError(f"--host takes no login. Put a token in {TOKEN_VARIABLE}.")
            # An address copied from the browser ends in the page's own part.
            return f"{parts.scheme}://{parts.netloc}{parts.path}".rstrip("/")
    raise InputError(
        f"--host must be an address such as https://kubeflow.example.com/pipeline; got {host!r}."
    )


def _credentials() -> dict[str, object]:
    if token := os.environ.get(TOKEN_VARIABLE, "").strip().removeprefix("Bearer "):
        if not re.fullmatch(r"[!-~]+", token):  # Python's own complaint would quote it.
            raise InputError(f"{TOKEN_VARIABLE} must hold one token, on one line.")
        return {"existing_token": token}
    named = os.environ.get(kfp_client.KF_PIPELINES_SA_TOKEN_ENV)
    if Path(named or kfp_client.KF_PIPELINES_SA_TOKEN_PATH).is_file():
        # Read anew for each request, as Kubernetes replaces it while a run is awaited.
        return {"credentials": kfp_client.ServiceAccountTokenVolumeCredentials()}
    if named:
        raise InputError(f"{kfp_client.KF_PIPELINES_SA_TOKEN_ENV} names no file: {named}.")
    return {}


def _message(error: Any) -> str | None:
    with suppress(ValueError, TypeError, AttributeError):
        body = json.loads(error.body)
        return str(body.get("message") or body.get("error_message") or "")[:500]
    return None


def _cause(error: Exception) -> str:
    reason = getattr(error, "reason", None) or error
    if isinstance(reason, urllib3.exceptions.SSLError):
        return f"{reason}; SSL_CERT_FILE names a private authority's certificate"
    return str(reason.__cause__ or reason).rpartition("] ")[2]
