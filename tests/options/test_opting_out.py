"""A local kernel is contained unless the user opts out."""

import os
import sys

import pytest

from rlm import Agent, InputError, Sandbox
from rlm import events as e
from rlm.evidence import export, rerun, verify
from rlm.store.folder import SessionFolder
from rlm.testing import step
from rlm_kernels import sandbox
from tests.endpoint import Endpoint
from tests.sandboxes import can
from tests.support import require, require_module, scripted

WITHOUT_A_MECHANISM = (
    "import sys, rlm.cli, rlm_kernels.sandbox as s; s.mechanism = lambda: None; sys.exit(rlm.cli.main())"
)


@pytest.fixture(autouse=True)
def _no_opt_out(monkeypatch):
    monkeypatch.delenv("RLM_SANDBOX", raising=False)


@pytest.fixture
def lose_sandbox(monkeypatch):
    return lambda: monkeypatch.setattr(sandbox, "mechanism", lambda: None)


@pytest.fixture
def peek(tmp_path):
    """An expression that works only outside a sandbox."""
    require(sandbox.obstacle() is None, sandbox.obstacle())
    (tmp_path / "private.txt").write_text("x")
    return f"open('{tmp_path}/private.txt').read()"


@pytest.fixture
def earlier_session(monkeypatch):
    """As earlier releases stored one where bubblewrap was missing: "auto", and no sandbox."""
    with monkeypatch.context() as patch:
        patch.setattr("rlm.engine.kernel_placement._local_sandbox", lambda settings: None)
        return Agent(scripted("kept = len('ab')\nfinal(kept)")).run("Go.").session_id


@pytest.mark.parametrize("options", [{}, {"sandbox": "required"}, {"sandbox": Sandbox()}])
def test_where_nothing_can_contain_a_kernel_the_run_is_refused(lose_sandbox, home, options):
    lose_sandbox()
    model = scripted("final([])")
    with pytest.raises(InputError, match=r"--sandbox off.*RLM_SANDBOX"):
        Agent(model, **options).run("Go.")
    assert not model.calls and not SessionFolder.all()


@pytest.mark.slow
def test_the_variable_opts_out_for_the_session_and_its_children(lose_sandbox, monkeypatch):
    lose_sandbox()
    monkeypatch.setenv("RLM_SANDBOX", "off")
    result = Agent(scripted("final(rlm_query('Go.'))", "final(len('ab'))")).run("Go.")
    started = SessionFolder.find(result.session_id).read().last(e.SessionStarted)
    assert (result.output, started.sandbox, started.settings["sandbox"]) == (2, None, "off")
    monkeypatch.delenv("RLM_SANDBOX")
    assert verify(result.session_id)


@pytest.mark.parametrize(("options", "is_open"), [({}, True), ({"sandbox": "auto"}, False)])
def test_the_variable_counts_only_where_the_caller_has_not_chosen(peek, monkeypatch, options, is_open):
    monkeypatch.setenv("RLM_SANDBOX", "off")
    with Agent(scripted(), **options).session() as session:
        assert can(session, peek) == is_open


def test_a_misspelt_variable_is_refused(monkeypatch):
    monkeypatch.setenv("RLM_SANDBOX", "of")
    with pytest.raises(InputError, match="RLM_SANDBOX must be"):
        Agent(scripted()).run("Go.")


@pytest.mark.slow
def test_the_variable_never_applies_to_an_exports_code(peek, lose_sandbox, monkeypatch, tmp_path):
    result = Agent(scripted(f"final({peek})"), sandbox="off").run("Go.")
    export(result.session_id, program := tmp_path / "audit.py")
    monkeypatch.setenv("RLM_SANDBOX", "off")
    assert not verify(program) and not rerun(program).answered and verify(program, sandbox="off")
    lose_sandbox()
    for repeat in (verify, rerun):
        with pytest.raises(InputError, match="--sandbox off"):
            repeat(program)


@pytest.mark.slow
def test_snapshots_load_only_as_contained_as_they_were_written(peek, lose_sandbox, monkeypatch):
    first = Agent(scripted("final([])")).run("Go.")
    monkeypatch.setenv("RLM_SANDBOX", "off")
    with Agent(scripted(), sandbox="off").session(resume=first.session_id) as session:
        assert not can(session, peek)
    lose_sandbox()
    with pytest.raises(InputError, match="load only in one"):
        Agent(scripted()).session(resume=first.session_id)


@pytest.mark.slow
def test_a_session_that_fell_back_on_no_sandbox_goes_on_inside_one(peek, earlier_session, monkeypatch):
    with Agent(scripted("final(kept + len('a'))")).session(resume=earlier_session) as session:
        result = session.run("More.")
        assert result.output == 3 and "RLM_SANDBOX=off" in result.warnings[-1] and not can(session, peek)
    assert verify(earlier_session)
    monkeypatch.setenv("RLM_SANDBOX", "off")
    with Agent(scripted()).session(resume=earlier_session) as session:
        assert can(session, peek)


@pytest.mark.slow
def test_such_a_session_needs_the_opt_out_where_nothing_can_contain_it(
    earlier_session, lose_sandbox, monkeypatch
):
    lose_sandbox()
    for action in (
        lambda: Agent(scripted()).session(resume=earlier_session),
        lambda: verify(earlier_session),
    ):
        with pytest.raises(InputError, match="RLM_SANDBOX=off"):
            action()
    monkeypatch.setenv("RLM_SANDBOX", "off")
    with Agent(scripted()).session(resume=earlier_session) as session:
        assert session.get("kept") == 2
    assert verify(earlier_session)


@pytest.mark.slow
def test_a_jupyter_server_that_the_user_named_needs_no_opt_out(jupyter, lose_sandbox):
    lose_sandbox()
    assert Agent(scripted("final(len('ab'))"), kernel=jupyter.address).run("Go.").output == 2


@pytest.mark.slow
@pytest.mark.parametrize(("typed", "flags", "code"), [("y", [], 0), ("", [], 2), (None, ["--no-input"], 2)])
def test_on_a_terminal_the_user_is_asked(typed, flags, code):
    require_module("pexpect")
    import pexpect

    with Endpoint([step("final(len('ab'))")]) as endpoint:
        model = ["--model", "openai/m", "--api-base", endpoint.url]
        line = ["-c", WITHOUT_A_MECHANISM, "run", "Go.", *model, *flags]
        terminal = pexpect.spawn(sys.executable, line, env=dict(os.environ), timeout=120)
        if typed is not None:
            terminal.expect_exact("[y/N]")
            terminal.sendline(typed)
        terminal.expect(pexpect.EOF)
        terminal.close()
        assert terminal.exitstatus == code and bool(endpoint.requests) == (code == 0)
