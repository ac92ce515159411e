"""A Dask scheduler or worker on loopback: `dask_node.py FOLDER [SCHEDULER]`. It prints its address."""

import asyncio
import socket
import sys


def stay_on_loopback(event, arguments):
    if event in ("socket.connect", "socket.bind") and arguments[0].family != socket.AF_UNIX:
        assert arguments[1][0] == "127.0.0.1", arguments[1]


async def main(folder, scheduler=None):
    from distributed import Scheduler, Worker

    place = {"host": "127.0.0.1", "protocol": "tcp", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    node = Worker(scheduler, nthreads=1, local_directory=folder, **place) if scheduler else Scheduler(**place)
    async with node:
        print(node.address, flush=True)
        await node.finished()


if __name__ == "__main__":
    sys.addaudithook(stay_on_loopback)
    # A cluster need not have them.
    sys.modules.update(dict.fromkeys(["rlm", "rlm_kernels", "contextfields"]))
    asyncio.run(main(*sys.argv[1:]))
