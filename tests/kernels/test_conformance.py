"""What every kind of kernel must do, whichever link it is behind."""

import asyncio
import contextlib
import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from rlm import Agent, Limits
from rlm.errors import CellFailed
from tests.sandboxes import contained_by
from tests.support import Replies

FRAME = pd.DataFrame(
    {
        "id": ["007", "a\r\nb", None],
        "amount": [Decimal("1.10"), Decimal("-2.00"), None],
        "at": pd.to_datetime(["2025-03-30 01:30"] * 3).tz_localize("Europe/Berlin"),
    }
)
BIG = np.arange(1_500_000)
"""12 MB, which is more than a Jupyter Server takes in one message."""

REPLIES = Replies()
hung_up = threading.Event()


def echo(value):
    """Give the value back."""
    return value


async def wait_for_ever():
    """Never return."""
    try:
        await asyncio.Event().wait()
    finally:
        hung_up.set()


def refuse():
    """Always fail."""
    raise PermissionError("not today")


PLACES = [
    "bubblewrap",
    "Landlock",
    *(pytest.param(name, marks=pytest.mark.slow) for name in ("local", "remote")),
]


@pytest.fixture(scope="module", params=PLACES)
def session(request, tmp_path_factory):
    with contextlib.ExitStack() as held:
        if request.param == "remote":
            where = {"kernel": request.getfixturevalue("jupyter").address}
        elif request.param == "local":
            where = {"sandbox": "off"}
        else:
            held.enter_context(contained_by(request.param, tmp_path_factory))
            where = {"sandbox": "required"}
        agent = Agent(REPLIES.model, tools=[echo, wait_for_ever, refuse], **where)
        yield held.enter_context(agent.session({"frame": FRAME, "big": BIG}))


def run(session, *codes, **options):
    REPLIES.code(*codes)
    return session.run("Go.", **options)


def test_inputs_arrive_unchanged_and_the_original_stays(session):
    pd.testing.assert_frame_equal(session.get("frame"), FRAME)
    result = run(session, "big[:] = 0", "big = inputs.big\nfinal(int(big.sum()))")
    assert result.output == BIG.sum()


def test_a_failing_step_shows_its_output_and_keeps_its_assignments(session):
    result = run(session, "import os\nkept = 5\nprint('said')\nos.system('echo child')\n1 / 0", "final(kept)")
    assert result.steps[0].output.split() == ["said", "child"]
    assert "ZeroDivisionError" in result.steps[0].error
    assert result.output == 5


def test_a_flood_of_output_is_cut_and_says_so(session):
    output = session.execute("print('head' + 'x' * 20_000_000 + 'tail')").output
    assert output.startswith("head") and output.endswith("tail") and "left out" in output


def test_host_calls_work_from_threads_and_with_await(session):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(echo, range(40)))
        final([*answers, await echo(40)])
    """
    assert run(session, code).output == list(range(41))


def test_large_values_cross_in_both_directions(session):
    assert session.execute("echo('é' * 2_000_000) == 'é' * 2_000_000").output == "True"


def test_a_tools_failure_can_be_caught(session):
    assert "not today" in session.execute("try:\n  refuse()\nexcept Exception as e:\n  print(e)").output


def test_a_caller_that_gives_up_cancels_its_host_call(session):
    hung_up.clear()
    code = """
import os, signal, threading
threading.Timer(0.5, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
wait_for_ever()
"""
    with pytest.raises(CellFailed):
        session.execute(code)
    assert hung_up.wait(30)


def test_a_step_is_interrupted_at_its_limit_and_its_variables_live(session):
    result = run(session, "alive = 1\nwhile True: pass", "final(alive)", limits=Limits(step_seconds=0.5))
    assert [step.status for step in result.steps] == ["timeout", "stopped"]
    assert result.output == 1


@pytest.mark.parametrize(
    ("ending", "step_seconds"),
    [("import os; os._exit(1)", 60), pytest.param("sum(range(10**13))", 1, marks=pytest.mark.slow)],
    ids=["exit", "hang"],
)
def test_a_lost_kernel_is_replaced_and_its_step_rolled_back(session, ending, step_seconds):
    session.execute("state = 1")
    lost = f"state = 2\nprint('last', 'words')\n{ending}"
    result = run(session, lost, "final([state, len(big)])", limits=Limits(step_seconds=step_seconds))
    assert result.output == [1, len(BIG)]
    assert "last words" in REPLIES.told()
    assert any("The kernel was restarted" in warning for warning in result.warnings)


def test_a_saved_file_reaches_the_host(session):
    result = run(session, "save(pd.DataFrame({'n': big}), 'big.parquet')\nfinal('saved')")
    [artifact] = result.artifacts
    assert np.array_equal(pd.read_parquet(artifact.path)["n"], BIG)


def test_a_reviewer_gets_a_copy_of_the_variables(session):
    verdict = "final({'verdict': 'uncertain', 'findings': str(tripled[-1] + len(frame))})"
    result = run(session, "tripled = big * 3\nfinal(len(tripled))", verdict, review=True)
    assert str(BIG[-1] * 3 + len(FRAME)) in result.reason


def test_a_child_gets_inputs_and_new_values_from_its_parent(session):
    parent = "final(rlm_query('Add.', {'a': big, 'b': big * 2}, output=int))"
    assert run(session, parent, "final(int(a.sum() + b.sum()))").output == 3 * BIG.sum()
