"""A private /dev/shm for one sandbox, where `multiprocessing` keeps its locks and shared memory.

The real folder holds other programs' memory too, so Landlock keeps it closed.
"""

import errno
import os

from rlm_kernels.containment.seccomp import Call

FOLDER = "/dev/shm/"


class SharedMemory:
    """Named files in the broker's memory. `link` and `unlink` let calls on other paths go on."""

    def __init__(self) -> None:
        self._files: dict[str, int] = {}

    def open(self, call: Call, path: str, flags: int) -> int:
        if flags & os.O_CREAT and (flags & os.O_EXCL or path not in self._files):
            self._require_free(path)
            self._files[path] = os.memfd_create("shm")
        if flags & os.O_TRUNC:
            os.ftruncate(self._find(path), 0)
        return call.give(self._find(path), flags)

    def link(self, call: Call) -> int | None:
        old, new = map(call.path, (1, 3) if call.name == "linkat" else (0, 1))
        if not (old.startswith(FOLDER) and new.startswith(FOLDER)):
            return None
        self._require_free(new)
        self._files[new] = os.dup(self._find(old))
        return 0

    def unlink(self, call: Call) -> int | None:
        path = call.path(1 if call.name == "unlinkat" else 0)
        if not path.startswith(FOLDER):
            return None
        os.close(self._find(path))
        del self._files[path]
        return 0

    def _find(self, path: str) -> int:
        if path not in self._files:
            raise FileNotFoundError(errno.ENOENT, path)
        return self._files[path]

    def _require_free(self, path: str) -> None:
        if path in self._files:
            raise FileExistsError(errno.EEXIST, path)
