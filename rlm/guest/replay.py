"""What `verify` needs in the kernel."""

from collections.abc import Iterable

from rlm_kernels.guest import service


def forget(names: Iterable[str]) -> None:
    """Deletes the variables that a restart of the recorded run lost, so that later steps lack them again."""
    for name in names:
        service.current().namespace.values.pop(name, None)
