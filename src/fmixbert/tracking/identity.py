"""What a run was made from: as tags for people, and as fingerprints that show a change."""

import re
from glob import escape, glob
from pathlib import Path

from fmixbert.core.fingerprints import digest, work_key
from fmixbert.core.lineage import Lineage
from fmixbert.core.versions import code_version
from fmixbert.data import snapshots
from fmixbert.data.corpus import FOLD_SCHEME
from fmixbert.settings import Settings
from fmixbert.settings.documents import flatten

_MORE_TABLES = "unrated", "corrections"
_NAMES_A_MODEL = re.compile(
    r"model\.(encoder|albert|off_the_shelf|by_language\..+)|plus\.embedder|translate\.(.+\.)?model"
)


def provenance(lineage: Lineage, settings: Settings) -> dict[str, str]:
    """Return the tags of a run and of its model version."""
    export = lineage.export
    return {
        "method": settings.method,
        "classes": ", ".join(export.labelled),
        "class_shares": ", ".join(f"{share:.4f}" for share in export.class_shares),
        "language": export.language,
        "synthetic": str(settings.data.synthetic).lower(),
        "data_fingerprint": export.fingerprint,
        "base_model": lineage.encoder.name,
        "base_model_revision": lineage.encoder.revision,
        "seed": str(settings.seed),
        "code_version": code_version(),
        "fold_scheme": FOLD_SCHEME,
        **({"latest_date": export.latest_date} if export.latest_date else {}),
    }


def fingerprints(data: str, settings: Settings, images: str | None = None) -> dict[str, str]:
    """Return a whole run's key in three parts, so that `retrain` can say which one changed.

    On a cluster, `images` names what runs there, in place of this machine's code and files. So a
    schedule and a `retrain` from a newer checkout agree.
    """
    limit = settings.data.max_gigabytes
    contents = {
        name: snapshots.fingerprint(one, limit) for name, one in tables(data, settings).items()
    }
    # A table counts by its content, wherever it lies.
    read = settings.changed({f"data.{name}": None for name in _MORE_TABLES}).affecting()
    del read["study"]
    paths = [] if images else local_paths(settings).values()
    return {
        "data": digest(contents),
        "settings": digest(read, *(one for path in paths for one in _matches(path))),
        "code": digest(images) if images else work_key(),
    }


def tables(data: str, settings: Settings) -> dict[str, str]:
    """Return where a run's tables are: "data", and the others under their settings' names."""
    more = {f"data.{name}": getattr(settings.data, name) for name in _MORE_TABLES}
    return {"data": data} | {name: location for name, location in more.items() if location}


def local_paths(settings: Settings) -> dict[str, str]:
    """Return the settings that name a dictionary or a model folder on this machine."""
    return {
        name: value
        for name, value in flatten(settings.model_dump())
        if isinstance(value, str)
        and (name == "filter.dictionary" or (_NAMES_A_MODEL.fullmatch(name) and _is_folder(value)))
    }


def _is_folder(model: str) -> bool:
    is_like_a_hub_name = re.fullmatch(r"[^./~][^/]*(/[^/]+)?", model)
    return not is_like_a_hub_name or any(path.is_dir() for path in _matches(model))


def _matches(name: str) -> list[Path]:
    """Return the paths that a name stands for. A translator's has one for each direction."""
    pattern = "*".join(map(escape, re.split("{source}|{target}", str(Path(name).expanduser()))))
    return sorted(map(Path, glob(pattern)))  # noqa: PTH207 (Path.glob takes no absolute pattern)
