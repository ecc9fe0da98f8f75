"""A lock that lives in the registry itself, so that it holds between pods too.

MLflow cannot compare and set an alias, but of all who create one name at once, only one succeeds.
"""

import random
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from mlflow import MlflowClient

from fmixbert.tracking.store import ALREADY_EXISTS, MISSING, ignoring

# A holder makes only a few requests. One that stays this long is taken to have crashed.
ABANDONED_AFTER = 20.0


@contextmanager
def champion_lock(client: MlflowClient, model: str) -> Iterator[None]:
    # No model of ours can have a space in its name.
    name, own = f"{model} (promotion lock)", uuid.uuid4().hex

    def holder() -> str | None:
        with ignoring(MISSING):
            return str(client.get_registered_model(name).description)
        return None

    def release(token: str | None) -> None:
        if token and holder() == token:
            with ignoring(MISSING):
                client.delete_registered_model(name)

    # Timed on our own clock, which may differ from the holder's. Waiters differ in patience,
    # so that they do not all break in at once.
    patience = ABANDONED_AFTER * random.uniform(1, 1.5)
    seen, since = None, time.monotonic()
    while (current := holder()) != own:
        if current is None:
            with ignoring(ALREADY_EXISTS):
                client.create_registered_model(name, description=own)
            continue
        if current != seen:
            seen, since = current, time.monotonic()
        elif time.monotonic() - since > patience:
            release(current)
        time.sleep(0.2)
    try:
        yield
    finally:
        release(own)
