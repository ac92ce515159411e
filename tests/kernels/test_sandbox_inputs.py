"""The sandbox holds the files that were listed in an input's folder, and no others."""

import pytest

from rlm import Agent, InputError, Sandbox, Table
from rlm.errors import CellFailed
from rlm_kernels.containment import access, bubblewrap, landlock
from tests.sandboxes import MECHANISMS, can, contained_by
from tests.support import scripted


@pytest.fixture(params=MECHANISMS)
def mechanism(request, tmp_path_factory):
    with contained_by(request.param, tmp_path_factory) as name:
        yield name


def write(folder, names, text="words"):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def save_by_rename(path, text):
    (draft := path.with_name("draft")).write_text(text)
    draft.replace(path)


def readable(session, folder, names):
    paths = [str(folder / name) for name in names]
    can(session, "None")
    session.execute(f"found = [can(lambda: open(path).close()) for path in {paths}]")
    return [name for name, is_open in zip(names, session.get("found"), strict=True) if is_open]


@pytest.mark.parametrize("count", [3, pytest.param(3_000, marks=pytest.mark.slow)])
def test_only_the_listed_files_can_be_read_whatever_happens_to_the_folder(mechanism, tmp_path, count):
    listed = [f"notes/{number}.txt" for number in range(count)]
    unlisted = [
        ".env",
        ".git/config",
        "node_modules/a/.npmrc",
        *(f"notes/.key-{number}" for number in range(400)),
    ]
    folder = write(tmp_path / "client", [*listed, *unlisted])
    write(tmp_path, ["private.txt"])
    (folder / "inner.txt").symlink_to("notes/0.txt")
    (folder / "outer.txt").symlink_to(tmp_path / "private.txt")
    names = [*listed, "inner.txt", *unlisted, "outer.txt", "later.txt"]
    with Agent(scripted()).session({"docs": folder}) as session:
        save_by_rename(folder / ".env", "KEY=new")
        write(folder, ["later.txt"])
        assert readable(session, folder, names) == [*listed, "inner.txt"]
        assert session.execute("len(files(docs)), docs['notes/1.txt']").output == f"({count + 1}, 'words')"


@pytest.mark.slow
def test_a_file_that_came_later_stays_closed_after_a_restart_and_a_resume(mechanism, tmp_path):
    folder = write(tmp_path / "client", ["a.txt", "b.txt"])
    with Agent(scripted()).session({"docs": folder}) as session:
        write(folder, ["later.txt"])
        with pytest.raises(CellFailed):
            session.execute("import os; os._exit(1)")
        assert readable(session, folder, ["a.txt", "later.txt"]) == ["a.txt"]
    with Agent(scripted()).session(resume=session.id) as resumed:
        assert readable(resumed, folder, ["a.txt", "later.txt"]) == ["a.txt"]


@pytest.mark.slow
def test_a_folder_that_is_given_again_shows_its_new_and_replaced_files(mechanism, tmp_path):
    folder = write(tmp_path / "client", ["a.txt", "b.txt"])
    read_all = "final([path.read_text() for path in files(docs).values()])"
    with Agent(scripted(read_all, read_all)).session({"docs": folder}) as session:
        save_by_rename(folder / "a.txt", "new")
        assert session.run("Go.", {"docs": folder}).output == ["new", "words"]
        write(folder, ["c.txt"], "more")
        assert session.run("Go.", {"docs": folder}).output == ["new", "words", "more"]


@pytest.mark.slow
def test_a_lazy_table_of_many_files_is_read_through_a_linked_folder(mechanism, tmp_path):
    import pandas as pd

    (real := tmp_path / "real").mkdir()
    for number in range(150):
        pd.DataFrame({"amount": [number]}).to_parquet(real / f"part-{number}.parquet")
    (tmp_path / "link").symlink_to(real)
    model = scripted("final([int(sql('SELECT sum(amount) FROM pay').iloc[0, 0]), len(files(pay))])")
    assert Agent(model).run("Go.", {"pay": Table(tmp_path / "link", lazy=True)}).output == [11_175, 150]


@pytest.mark.slow
def test_a_link_that_a_step_puts_in_the_place_of_an_input_or_an_opened_folder_opens_nothing(
    mechanism, tmp_path
):
    out = write(tmp_path, ["out/in/a.txt", "private.txt"]) / "out"
    (out / "in/rates").mkdir()
    sandbox = Sandbox(read=out / "in/rates", write=out)
    with Agent(scripted(), sandbox=sandbox).session({"text": out / "in/a.txt"}) as session:
        assert can(session, f"(os.rename('{out}/in', '{out}/was'), os.mkdir('{out}/in'))")
        assert can(session, f"os.symlink('{tmp_path}/private.txt', '{out}/in/a.txt')")
        assert can(session, f"os.symlink('{tmp_path}', '{out}/in/rates')")
        with pytest.raises(CellFailed):
            session.execute("os._exit(1)")
        assert readable(session, tmp_path, ["private.txt"]) == []
    with Agent(scripted()).session(resume=session.id) as resumed:
        assert readable(resumed, tmp_path, ["out/in/a.txt", "private.txt"]) == []


@pytest.mark.slow
@pytest.mark.parametrize("count", [2, 150])
def test_a_project_in_the_systems_folder_of_sources_stays_closed(mechanism, tmp_path, monkeypatch, count):
    system = write(tmp_path / "usr", ["share/a", "src/app/.env", "src/app/data/.env"])
    data = write(system / "src/app/data", [f"{number}.txt" for number in range(count)])
    monkeypatch.setattr(access, "_SYSTEM", (*access._SYSTEM, str(system)))
    monkeypatch.setattr(access, "_SOURCES", system / "src")
    names = ["share/a", "src/app/data/1.txt", "src/app/.env", "src/app/data/.env"]
    with Agent(scripted()).session({"docs": data}) as session:
        assert readable(session, system, names) == names[:2]


def test_bubblewrap_without_landlock_mounts_each_file_up_to_a_limit(tmp_path, tmp_path_factory, monkeypatch):
    folder = write(tmp_path / "client", [".env", *(f"{number}.txt" for number in range(120))])
    with contained_by("bubblewrap", tmp_path_factory):
        monkeypatch.setattr(landlock, "version", lambda: 0)
        with Agent(scripted()).session({"docs": folder}) as session:
            assert readable(session, folder, [".env", "119.txt"]) == ["119.txt"]
        monkeypatch.setattr(bubblewrap, "_MOST_MOUNTS", 119)
        with pytest.raises(InputError, match=r"120 files.*Sandbox\(read="):
            Agent(scripted()).session({"docs": folder})
