"""A kernel for a re-run: empty, outside the store, and with no more access than the recorded one had."""

import contextlib
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from contextfields.loaded import Loaded
from rlm.store.folder import home
from rlm_kernels.blobs import Blobs
from rlm_kernels.containment.input_files import InputFiles
from rlm_kernels.kernel import HostCall, Kernel
from rlm_kernels.link import Folders
from rlm_kernels.local.kernelspec import in_environment
from rlm_kernels.local.launch import Launch
from rlm_kernels.local.link import LocalLink
from rlm_kernels.sandbox import Sandbox


@contextlib.asynccontextmanager
async def clean_kernel(
    kernelspec: object,
    sandbox: Sandbox | None,
    inputs: Sequence[Loaded],
    memory_mb: float | None,
    serve: Callable[[HostCall], Awaitable[Any]],
) -> AsyncIterator[tuple[Kernel, Blobs]]:
    """Starts an empty kernel, and gives it with the place from which it maps its inputs."""
    files = InputFiles.union(
        InputFiles.as_loaded(
            loaded.root, (file.path for file in (*loaded.files, *loaded.others)), loaded.reads
        )
        for loaded in inputs
    )
    scratch = Path(tempfile.mkdtemp(prefix="rlm-verify-")).resolve()
    async with contextlib.AsyncExitStack() as stack:
        stack.callback(shutil.rmtree, scratch, ignore_errors=True)
        launch = Launch(Folders.under(scratch), sandbox, files, (home(),), memory_mb)
        if isinstance(kernelspec, str):
            launch = in_environment(launch, kernelspec)
        link = LocalLink(launch, remove=[scratch])
        stack.push_async_callback(link.close)
        kernel = Kernel(link, serve)
        await kernel.start()
        yield kernel, Blobs(launch.folders.inputs)
