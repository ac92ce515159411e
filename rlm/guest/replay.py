"""What `verify` needs in the kernel."""

from collections.abc import Iterable

from rlm_kernels.guest import service


def forget(names: Iterable[str]) -> None:
    """These variables did not survive a restart of the recorded run, so its later steps lacked them."""
    for name in names:
        service.current().namespace.values.pop(name, None)
