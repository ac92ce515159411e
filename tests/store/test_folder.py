from rlm.store.folder import SessionFolder


def test_a_session_is_found_at_any_depth(home):
    folder = SessionFolder.create()
    for _ in range(4):
        folder = SessionFolder.create(folder.path / "children")
        folder.journal(write=True).close()
    assert SessionFolder.find(folder.id) == SessionFolder.find(folder.id[:8]) == folder
