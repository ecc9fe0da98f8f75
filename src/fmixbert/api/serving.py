"""Serving a registered model or a model folder over HTTP."""

import logging
import os
import tempfile
import threading
from functools import partial
from typing import Any

from fmixbert.core.process import keep_freed_memory
from fmixbert.lookup import FoundModel, download, finding, model_folder, open_registry
from fmixbert.serving.app import ScoringApp, ServedModel
from fmixbert.serving.server import TOKEN_VARIABLE, follow, http_server, listen
from fmixbert.settings.layers import settings_from

_log = logging.getLogger(__name__)


def serve(
    model: str, host: str, port: int, threshold: float | None, no_token: bool, **options: Any
) -> None:
    """Answer requests until the process is stopped. If `model` is an alias, follow it."""
    name = settings_from(options, reads=("name",)).name
    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    stopped = threading.Event()
    with listen(host, port, may_be_public=bool(token) or no_token) as listener:
        keep_freed_memory()
        with finding(model, name) as found:
            app = ScoringApp(_load(found, threshold), token)
        if not (model.isdecimal() or model_folder(model)):
            latest = partial(_latest, model, name, threshold)
            threading.Thread(target=follow, args=(app, latest, stopped), daemon=True).start()
        address = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        login = f' -H "Authorization: Bearer ${TOKEN_VARIABLE}"' if token else ""
        _log.info(
            f"Serving {found.title}, running on {address}. Try:\n"
            f"  curl {address}/invocations{login} -H 'Content-Type: application/json' "
            """-d '{"inputs": ["Broke within a week."]}'"""
        )
        try:
            http_server(app).run([listener])
        finally:
            stopped.set()


def _latest(alias: str, name: str, threshold: float | None, served: ServedModel) -> ServedModel:
    version = str(open_registry(name).resolve(alias))
    if version == served.version:
        return served
    with tempfile.TemporaryDirectory(prefix="fmixbert-") as scratch:
        return _load(download(version, name, scratch), threshold)


def _load(found: FoundModel, threshold: float | None) -> ServedModel:
    """Load a model, and score one review to prove that it works and to warm it up."""
    scorer = found.scorer(threshold)
    scorer.predict(["Broke within a week."])
    return ServedModel(scorer, str(found.version or "unregistered"))
