"""A run's files on a cluster: checking that pods can read them, and uploading the local ones."""

import os
import re
from pathlib import Path

from fmixbert.core.errors import FmixbertError, InputError
from fmixbert.data import s3, snapshots
from fmixbert.pipelines.profile import Profile
from fmixbert.settings import Settings
from fmixbert.tracking.identity import local_paths, tables


def check_for_pods(
    data: str, settings: Settings, profile: Profile, model: str | None = None
) -> None:
    """Refuse now what would fail in a pod, minutes later and after its retries."""
    blanks = re.findall(r"\b(REGISTRY|BUCKET|TAG)\b", f"{profile.images} {profile.bucket}")
    if blanks:
        raise InputError(f"The profile still has the example's {blanks[0]}. Put in your own.")
    for name, path in local_paths(settings).items():
        if not _is_in_image(path, profile):
            raise InputError(
                f"Setting {name}: pods cannot see {path}. Use a model from the Hugging Face Hub, "
                "or build the files into the image and list their folder under `in_image` in "
                "the profile."
            )
    if model and os.sep in model and not _is_in_image(model, profile):
        raise InputError(
            f"--model: pods cannot see {model}. Give a registered version or alias, or build the "
            "folder into the image and list it under `in_image` in the profile."
        )
    if (cache := settings.translate.cache) and not cache.startswith(s3.SCHEME):
        raise InputError(
            f"Setting translate.cache: pods share no folder such as {cache}. Give an s3:// "
            "address, or leave it out to use the profile's bucket."
        )
    for location in tables(data, settings).values():
        if "://" in location and not re.match(r"s3://[^/]", location):
            raise InputError(f"Pods read s3://BUCKET/... addresses only; got {location}.")
        if not (location.startswith(s3.SCHEME) or profile.bucket):
            raise InputError(
                f"Pods cannot see {location}, and there is no bucket to upload it to. Give "
                "--bucket s3://BUCKET/fmixbert, a profile with a bucket, or an s3:// address."
            )
    for location in tables(data, settings).values():
        if location.startswith(s3.SCHEME) and _is_missing(location):
            raise InputError(
                f"There is nothing at {location}. Check the address and, for a store other than "
                "Amazon's, AWS_ENDPOINT_URL."
            )


def _is_in_image(path: str, profile: Profile) -> bool:
    return any(Path(os.path.normpath(path)).is_relative_to(one) for one in profile.in_image)


def size_of(address: str) -> int | None:
    """Return the bytes at an S3 address, or None if this machine cannot list it."""
    try:
        return sum(s3.list_objects(address).values())
    except FmixbertError:
        return None


def _is_missing(address: str) -> bool:
    """Return whether the store says so. Pods may have access to it that this machine lacks."""
    try:
        return not s3.list_objects(address)
    except FmixbertError as error:
        return "NoSuchBucket" in str(error)


def uploaded(data: str, settings: Settings, prefix: str) -> tuple[str, Settings]:
    """Copy the columns that the run reads of its local tables under `prefix`.

    Return the data and the settings that name the copies.
    """
    addresses = {
        name: snapshots.in_bucket(location, prefix, settings.data, name)
        for name, location in tables(data, settings).items()
        if not location.startswith(s3.SCHEME)
    }
    return addresses.pop("data", data), settings.changed(addresses)
