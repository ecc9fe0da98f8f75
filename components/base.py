"""What the components have in common."""

from collections.abc import Callable
from typing import Any

from kfp import dsl

_EXECUTOR = "-m kfp.dsl.executor_main"
# It would otherwise log at INFO, for every library, and begin with pages of its own input.
_QUIET_EXECUTOR = (
    '-c "import logging; logging.disable(logging.INFO); '
    'from kfp.dsl.executor_main import executor_main; executor_main()"'
)


def component(function: Callable[..., object]) -> Any:
    """Make a KFP component of a function.

    The image holds everything, so nothing is installed when a task starts. The profile names it.
    """
    made = dsl.component(function, base_image="fmixbert:latest", install_kfp_package=False)
    container = made.component_spec.implementation.container
    container.command = [part.replace(_EXECUTOR, _QUIET_EXECUTOR) for part in container.command]
    return made
