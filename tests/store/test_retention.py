"""Which sessions lose their variables when the store is full."""

from rlm.store import retention
from rlm.store.folder import SessionFolder


def test_one_session_over_the_cap_does_not_evict_the_others(home, monkeypatch):
    monkeypatch.setattr(retention, "KEPT_BYTES", 1000)
    small, large = SessionFolder.create(), SessionFolder.create()
    for folder, size in ((small, 10), (large, 2000)):
        (folder.kernel.inputs / "blob").write_bytes(b"x" * size)
        retention.retain(folder)
    assert retention.is_expired(large)
    assert not retention.is_expired(small)
