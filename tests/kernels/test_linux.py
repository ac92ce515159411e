"""Both ways of asking the operating system whether a mapped file has been written to."""

import ctypes
import errno
import mmap

import pytest

from rlm_kernels import linux
from tests.support import require

require(linux.IS_LINUX, "this is not Linux")
SIZE = 1200 * mmap.PAGESIZE + 1


def refuse(*_):
    raise OSError(errno.ENOTTY, "as before Linux 6.7")


@pytest.mark.parametrize("position", [0, SIZE // 2, SIZE - 1])
@pytest.mark.parametrize("can_scan", [True, False])
def test_a_read_is_no_write_and_a_write_of_one_byte_is(position, can_scan, tmp_path, monkeypatch):
    if not can_scan:
        monkeypatch.setattr(linux.fcntl, "ioctl", refuse)
    (tmp_path / "blob").write_bytes(b"x" * SIZE)
    with (tmp_path / "blob").open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as view:
        address = ctypes.addressof(ctypes.c_char.from_buffer(view))
        assert view.find(b"y") == -1 and linux.is_unwritten(address, SIZE)
        view[position] = 0
        assert not linux.is_unwritten(address, SIZE)
