"""The one error that users are expected to meet."""


class InputError(Exception):
    """A mistake in the data or the settings. The message names the cause and the remedy."""


def described(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
