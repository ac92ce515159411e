import asyncio
import os
import struct

import pytest

from rlm_kernels import wire
from rlm_kernels.blobs import Blobs
from rlm_kernels.errors import CodecError, KernelError
from rlm_kernels.untrusted import open_within


@pytest.mark.parametrize(
    "parts", [("..", "secret"), ("link",), ("folder_link", "secret"), ("pipe",), ("a/b",)]
)
def test_a_name_cannot_lead_out_of_the_kernels_folder(tmp_path, parts):
    root = tmp_path / "state"
    root.mkdir()
    (tmp_path / "secret").write_text("x")
    (root / "link").symlink_to(tmp_path / "secret")
    (root / "folder_link").symlink_to(tmp_path)
    os.mkfifo(root / "pipe")
    with pytest.raises(OSError):
        open_within(root, *parts)


def test_a_plain_file_opens(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "b").write_text("x")
    with open_within(tmp_path, "a", "b") as file:
        assert file.read() == b"x"


def test_a_blob_name_is_never_a_path(tmp_path):
    with pytest.raises(KernelError, match="not the name of a blob"):
        Blobs(tmp_path).find("../journal.sqlite")


def test_an_oversized_frame_is_refused_from_its_header():
    async def read():
        reader = asyncio.StreamReader()
        reader.feed_data(struct.pack("!Q", wire.MAX_BYTES + 1))
        await wire.read(reader)

    with pytest.raises(CodecError, match="at most 256 MB"):
        asyncio.run(read())
