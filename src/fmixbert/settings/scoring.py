"""The settings that `predict` and `monitor` read."""

from collections.abc import Mapping
from typing import Any

from fmixbert.settings import Settings
from fmixbert.settings.layers import settings_from

# The settings that say how to read a file's text.
FILE_SETTINGS = (
    *("data.text", "data.placeholders", "data.encoding", "data.skip_damaged"),
    *("data.header", "data.sheet", "data.quoted", "data.max_gigabytes"),
)
_COLUMN_SETTINGS = (
    *("data.rating", "data.label", "data.scale", "data.mapping", "data.corrections"),
    *("data.id", "data.slices", "data.date"),
)


def monitor_settings(options: Mapping[str, Any]) -> Settings:
    """Return the settings that `monitor` reads, and the defaults of all others.

    A settings file that training also uses may name more reviews, columns and model folders.
    """
    given = settings_from(options, reads=("name", *FILE_SETTINGS, *_COLUMN_SETTINGS))
    data = given.data.model_copy(update={"unrated": None, "views": []})
    return Settings(name=given.name, data=data)
