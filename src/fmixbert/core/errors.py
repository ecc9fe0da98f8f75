"""The errors that users meet, and how any error is put into words."""

import errno
import re
from collections.abc import Iterable
from typing import Any, TextIO

# MLflow's client has no class for this.
_UNANSWERED = re.compile(r"API request to (\S+) failed with (?:timeout )?exception")


class FmixbertError(Exception):
    """A failure whose message is written for the user. The command exits with 1."""


class InputError(FmixbertError):
    """A mistake in the data or the settings. The command exits with 2.

    The message names the cause and the remedy.
    """


class OutageError(FmixbertError, ConnectionError):
    """A server or a store did not answer. Trying again later may work, and the log is kept."""


def is_outage(error: BaseException) -> bool:
    """Return whether a server did not answer, so that trying again later may work."""
    return isinstance(error, ConnectionError) or bool(_UNANSWERED.match(str(error)))


def described(error: BaseException) -> str:
    """Return one message for any error, without passwords."""
    if _comes_from_a_full_disk(error) and not isinstance(error, FmixbertError):
        return "The disk is full. Make room, then try again."
    if request := _UNANSWERED.match(str(error)):
        return redacted(f"The MLflow server, or the store behind it, did not answer {request[1]}.")
    is_plain = isinstance(error, FmixbertError) or type(error) in (
        ConnectionError,
        ChildProcessError,
    )
    return redacted(str(error) if is_plain else f"{type(error).__name__}: {error}")


def _comes_from_a_full_disk(error: BaseException | None) -> bool:
    """Look through the chain of causes, since a library's own error often hides the system's."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    return error is not None and _comes_from_a_full_disk(error.__context__)


def redacted(text: str) -> str:
    """Mask the passwords and signatures that libraries quote in addresses."""
    text = re.sub(r"(://[^\s/:@]*):[^\s\"]*@", r"\1:***@", text)
    return re.sub(r"(?i)((?:signature|credential|token|password)=)[^\s&\"\\]+", r"\1***", text)


class RedactingStream:
    """A text stream that masks passwords and signatures on their way to another."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(redacted(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def flush(self) -> None:
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
