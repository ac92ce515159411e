"""Starts an ipykernel with the guest in it."""

import contextlib
import gc
import os
import resource
import shutil
import sys
from pathlib import Path


def main() -> None:
    # What is imported here lasts as long as the kernel, so the collector has nothing to find in it.
    gc.disable()
    from rlm_kernels.guest import fork_pipe, host, service, upstream
    from rlm_kernels.link import Folders

    connection_file, shared, inputs, workspace, state = map(Path, sys.argv[1:])
    del sys.argv[1:]
    with contextlib.suppress(OSError):
        os.setpgid(0, 0)  # ipykernel interrupts child processes only if it leads their group.
    with contextlib.suppress(ValueError):  # Each mapped blob holds a descriptor.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65_536), most))
    os.chdir(workspace)
    shutil.rmtree(state / "tmp", ignore_errors=True)
    (state / "tmp").mkdir(exist_ok=True)
    fork_pipe.listen_at(shared / "forks")
    # ipykernel rewrites its connection file. Clients on the host read one that it cannot touch.
    app = upstream.create_app(shutil.copy(connection_file, str(shared)))
    service.install(app.kernel, Folders(inputs, workspace, state), host.over_socket(shared / "host"))
    gc.freeze()
    gc.enable()
    app.start()


main()
