"""From a file, a folder, an archive or an S3 address to plain local files."""

import gzip
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO

from fmixbert.core.errors import InputError
from fmixbert.data import s3

TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
FORMATS = f"{', '.join(TABLE_SUFFIXES)}, also inside .gz or .zip"


@dataclass
class SourceFile:
    """A table on this machine. Its reader fills in what it learns about the file."""

    name: str  # what the user knows it by
    path: Path  # where its bytes are for now
    encoding: str | None = None
    has_header: bool = True
    is_upload: bool = False  # a copy for the cluster, whose unread columns were emptied
    notes: list[str] = field(default_factory=list)

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()


class _Allowance:
    """Counts bytes against the limit on an export's size."""

    def __init__(self, gigabytes: float, what: str) -> None:
        self.bytes_left = gigabytes * 1e9
        self.message = (
            f"{what} is larger than the limit of {gigabytes:g} GB. "
            "Export fewer rows or columns, or raise --set data.max_gigabytes."
        )

    def spend(self, size: int) -> None:
        self.bytes_left -= size
        if self.bytes_left < 0:
            raise InputError(self.message)


def list_files(location: str, max_gigabytes: float) -> dict[str, str]:
    """Return the names of the review files at `location`, by address and in name order."""
    location = os.path.expanduser(location)  # noqa: PTH111 (Path would mangle s3://)
    is_remote = location.startswith(s3.SCHEME)
    sizes = s3.list_objects(location) if is_remote else _list_local(location)
    names = {location: PurePosixPath(location).name}
    if location not in sizes:
        root = (location if is_remote else Path(location).as_posix()).rstrip("/")
        names = {address: address.removeprefix(f"{root}/") for address in sorted(sizes)}
        names = {address: name for address, name in names.items() if _is_data(name)}
    if not names:
        raise InputError(f"{location} holds no review files. These are read: {FORMATS}.")
    _Allowance(max_gigabytes, location).spend(sum(sizes[address] for address in names))
    return names


def source_files(location: str, max_gigabytes: float) -> Iterator[SourceFile]:
    """Yield each table at `location`. A file's path is valid until the next one is taken."""
    is_remote = location.startswith(s3.SCHEME)
    unpacked = _Allowance(max_gigabytes, f"Unpacked, {location}")
    with tempfile.TemporaryDirectory(prefix="fmixbert-") as scratch:
        for address, name in list_files(location, max_gigabytes).items():
            file = SourceFile(name, Path(scratch, "download") if is_remote else Path(address))
            if is_remote:
                s3.download(address, file.path)
            try:
                file.path.open("rb").close()
                yield from _unpack(file, Path(scratch, "unpacked"), unpacked)
            except (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
                raise InputError(f"{name} cannot be opened: {error}. Export it again.") from error


def _list_local(location: str) -> dict[str, int]:
    path = Path(location)
    if path.is_file():
        return {location: path.stat().st_size}
    if not location or not path.is_dir():
        raise InputError(f"There is no file or folder at {location!r}. Check the path.")
    return {file.as_posix(): file.stat().st_size for file in path.rglob("*") if file.is_file()}


def _is_data(name: str) -> bool:
    """Return False for notes, and for what macOS, Excel, Spark and Delta leave beside the data."""
    path = PurePosixPath(name.lower().removesuffix(".gz"))
    is_hidden = any(part.startswith((".", "~$")) for part in path.parts)
    # Hadoop's rule for bookkeeping folders, such as _delta_log. Partitions are named key=value.
    is_bookkeeping = any(part.startswith("_") and "=" not in part for part in path.parent.parts)
    return path.suffix in (*TABLE_SUFFIXES, ".zip") and not (is_hidden or is_bookkeeping)


def _unpack(file: SourceFile, target: Path, allowance: _Allowance) -> Iterator[SourceFile]:
    def unpacked(name: str, stream: IO[bytes] | gzip.GzipFile) -> Iterator[SourceFile]:
        inner = SourceFile(name, _copy(stream, target, allowance))
        return _unpack(inner, target.with_name(f"{target.name}+"), allowance)

    if file.suffix == ".gz":
        with gzip.GzipFile(file.path) as stream:
            yield from unpacked(file.name[: -len(".gz")], stream)
    elif file.suffix == ".zip":
        with zipfile.ZipFile(file.path) as archive:
            members = sorted(filter(_is_data, archive.namelist()))
            if not members:
                raise InputError(f"{file.name} holds no review files. These are read: {FORMATS}.")
            for member in members:
                with archive.open(member) as packed:
                    yield from unpacked(f"{file.name}/{member}", packed)
    else:
        if file.suffix == ".xlsx":
            with zipfile.ZipFile(file.path) as workbook:
                allowance.spend(sum(part.file_size for part in workbook.infolist()))
        yield file


def _copy(stream: IO[bytes] | gzip.GzipFile, target: Path, allowance: _Allowance) -> Path:
    # An archive's own account of its size is not to be trusted, so the bytes are counted.
    with target.open("wb") as copy:
        while chunk := stream.read(1 << 22):
            allowance.spend(len(chunk))
            copy.write(chunk)
    return target
