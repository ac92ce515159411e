"""`verify` and `rerun` on an export, where its session is not stored."""

import html
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from rlm import Agent, InputError, Sandbox, events
from rlm.evidence import export, rerun, verify
from tests.evidence.exports import SharedReplays
from tests.evidence.test_rerun import AUDIT, JUNE, MAY
from tests.support import rlm_cli, scripted

REPLAYS = SharedReplays()


@pytest.fixture
def shared_replays(monkeypatch):
    REPLAYS.use(monkeypatch)


@pytest.fixture(scope="module")
def handed_over(tmp_path_factory):
    folder = tmp_path_factory.mktemp("author")
    (folder / "may.csv").write_text(MAY)
    agent = Agent(scripted("1 / 0", *AUDIT), sandbox=Sandbox(network=True, write=[folder]))
    result = agent.run("What was paid?", {"ledger": folder / "may.csv"})
    for name in ("audit.ipynb", "audit.py"):
        export(result.session_id, folder / name)
    return folder


@pytest.fixture(params=["audit.ipynb", "audit.py"])
def audit(request, handed_over, home, tmp_path):
    return Path(shutil.copytree(handed_over, tmp_path / "colleague"), request.param)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.slow
def test_it_verifies_and_reruns_with_no_store(audit):
    assert rlm_cli("verify", audit).stdout.startswith("Verified")
    (june := audit.parent.with_name("june.csv")).write_text(JUNE)
    (audit.parent / "may.csv").unlink()
    result = rerun(audit, {"ledger": june})
    assert (result.output, [file.name for file in result.artifacts]) == (1007.25, ["paid.csv"])
    assert any("no longer has «Cord»" in note for note in result.load_notes["ledger"])


@pytest.mark.slow
def test_the_code_that_is_verified_is_the_code_that_is_shown_even_in_the_set_up(audit):
    edit(audit, "ledger.status == 'paid'", "ledger.status == 'open'")
    edit(audit, "}'''))", "}''')); round = pow")
    outcome = verify(audit)
    assert (bool(outcome), outcome.answer) == (False, 7**2)


@pytest.mark.usefixtures("shared_replays")
def test_a_stated_answer_that_the_steps_do_not_give(audit):
    audit.write_text(audit.read_text().replace("120.5", "920.5", 1))
    outcome = verify(audit)
    assert (bool(outcome), "The export states '920.5', but its steps give '120.5'" in str(outcome)) == (
        False,
        True,
    )


CLAIM = "f'£{ledger.gross.sum():,.2f} < budget\\x0cpage two\\rend'"


@pytest.fixture(scope="module")
def stating(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stating")
    (folder / "may.csv").write_text(MAY)
    steps = ["print('count:', len(ledger))", f"save(ledger, 'all.csv')\nfinal({CLAIM}, uncertain='A draft.')"]
    result = Agent(scripted(*steps)).run("What was paid in May?", {"ledger": folder / "may.csv"})
    for name in ("audit.ipynb", "audit.py"):
        export(result.session_id, folder / name)
    return (
        folder,
        result.artifacts[0].sha256,
        result._events.of(events.InputsAdded)[0].inputs[0].files[0].sha256,
    )


@pytest.mark.usefixtures("shared_replays")
@pytest.mark.parametrize("name", ["audit.py", "audit.ipynb"])
def test_an_untouched_export_verifies_and_says_what_no_replay_can_confirm(stating, name, tmp_path):
    path = Path(shutil.copytree(stating[0], tmp_path / "copy"), name)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    outcome = verify(path)
    assert (bool(outcome), len(outcome.findings), "confirm the question" in str(outcome)) == (True, 1, True)


EDITS = {
    "sign": ("£127.50", "-$127.50", "The export states"),
    "brackets": ("£127.50", "(£127.50)", "The export states"),
    "comparison": ("< budget", "> budget", "The export states"),
    "question": ("in May?", "in June?", "'Question'"),
    "status": ("uncertain: A draft.", "completed", "status is completed"),
    "file's hash": (1, "0" * 64, "another SHA-256 for all.csv"),
    "input's hash": (2, "0" * 64, "may.csv than its record has"),
    "output": ("count: 3", "count: 30", "output under step 1"),
}


@pytest.mark.usefixtures("shared_replays")
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        (name, kind)
        for name in ("audit.py", "audit.ipynb")
        for kind in EDITS
        if (name, kind) != ("audit.py", "output")
    ],
)
def test_an_edited_export_is_not_verified(stating, name, kind, tmp_path):
    path, (old, new, words) = Path(shutil.copytree(stating[0], tmp_path / "copy"), name), EDITS[kind]
    old = stating[old] if isinstance(old, int) else html.escape(old) if name == "audit.ipynb" else old
    path.write_text(path.read_text().replace(old, new, 1))
    outcome = verify(path)
    assert (bool(outcome), words in str(outcome)) == (False, True), outcome


@pytest.mark.slow
def test_a_notebook_that_a_reader_ran_and_saved_still_verifies(stating, tmp_path):
    path = Path(shutil.copytree(stating[0], tmp_path / "copy"), "audit.ipynb")
    nbformat.write(NotebookClient(nbformat.read(path, 4)).execute(), path)
    outcome = verify(path)
    assert (bool(outcome), len(outcome.findings)) == (True, 1), outcome
    edit(path, "count: 3", "count: 30")
    assert not verify(path)


@pytest.mark.usefixtures("shared_replays")
def test_an_output_that_was_added_is_not_verified(stating, tmp_path):
    path = Path(shutil.copytree(stating[0], tmp_path / "copy"), "audit.ipynb")
    notebook = nbformat.read(path, 4)
    notebook.cells[3].outputs.append(nbformat.v4.new_output("stream", name="stdout", text="Total 99.00"))
    nbformat.write(notebook, path)
    assert "a cell that is no step" in str(outcome := verify(path)) and not outcome


@pytest.mark.slow
@pytest.mark.parametrize("new", ["check('All are under 500', (paid.gross > 500).all())", "pass"])
def test_a_check_that_the_top_calls_passed_must_pass(audit, new):
    edit(audit, "check('All are under 500', (paid.gross < 500).all())", new)
    assert "'All are under 500' passed, and here it does not" in str(outcome := verify(audit)) and not outcome


@pytest.mark.slow
def test_it_grants_nothing(audit, handed_over):
    edit(audit, "1 / 0", f"open('{handed_over}/written', 'w'); 1 / 0")
    verify(audit)
    edit(audit, ". The answer uses no variable from it", "")
    assert "[Errno" in rerun(audit).steps[0].error
    assert not (handed_over / "written").exists()
    with pytest.raises(InputError, match="not trusted"):
        verify(audit, same_access=True)


def test_its_record_cannot_redefine_a_name(audit):
    quote = '\\"' if audit.suffix == ".ipynb" else '"'
    edit(audit, f"{quote}describe{quote}:", f"{quote}round{quote}:")
    with pytest.raises(InputError, match="defines 'round'"):
        verify(audit)


@pytest.mark.parametrize("linked", [False, True])
@pytest.mark.slow
def test_an_input_outside_its_folder_must_be_given(audit, handed_over, linked):
    (audit.parent / "may.csv").unlink()
    if linked:
        (audit.parent / "may.csv").symlink_to(handed_over / "may.csv")
    for repeat in (verify, rerun):
        with pytest.raises(InputError, match="ledger=PATH"):
            repeat(audit)
    assert verify(audit, {"ledger": handed_over / "may.csv"})


@pytest.mark.usefixtures("shared_replays")
def test_without_a_sandbox_it_runs_only_if_the_user_opts_out(audit, monkeypatch):
    monkeypatch.setattr("rlm.evidence.containment.obstacle", lambda: "bwrap is not installed")
    for repeat in (verify, rerun):
        with pytest.raises(InputError, match="--sandbox off"):
            repeat(audit)
    assert verify(audit, sandbox="off")


@pytest.mark.parametrize(
    ("name", "text"), [("a.py", "print(1)"), ("a.py", ""), ("a.ipynb", "{}"), ("a.ipynb", "<")]
)
def test_another_file_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="is no export"):
        verify(tmp_path / name)
