import json
from decimal import Decimal

import pandas as pd
import pytest

from rlm import Agent, InputError, Sandbox, Table
from rlm.cli import main
from rlm.comparing import compare
from rlm.evidence import verify
from rlm_kernels import codec
from rlm_kernels.sandbox import obstacle
from tests.support import Replies, require, scripted

POLICY = {"policy": "Be fair."}


@pytest.mark.slow
def test_the_same_answer_comes_out_and_no_action_is_repeated(audit, capsys):
    (policy := audit.folder / "policy.txt").write_text("Be fair.")
    assert main(["verify", audit.id, f"policy={policy}", "--json"]) == 0
    outcome = json.loads(capsys.readouterr().out)
    assert outcome["verified"]
    assert outcome["answer"]["total"] == 4000.0
    assert outcome["first_difference"] is None
    assert outcome["findings"] == [
        "Step 9 had timed out, so only its finished statements ran.",
        *(warning for warning in audit.result.warnings if "typed" in warning),
        "The results of llm_query(), rate(), send() come from the run's journal, and are taken on trust.",
    ]
    assert len(audit.sent) == 1


@pytest.mark.slow
def test_one_cent_fails_and_names_the_input_the_step_and_the_figure(audit, one_cent_more):
    outcome = verify(audit.id, POLICY)
    assert not outcome
    assert (outcome.changed_inputs, outcome.first_difference) == (("ledger",), 1)
    assert str(audit.ledger) in str(outcome)
    assert "total was 4000.0 and is now 4000.02" in str(outcome)


def test_a_sub_call_with_another_prompt_is_not_given_the_old_reply(audit):
    outcome = verify(audit.id, {"policy": "Be harsh."})
    assert (outcome.changed_inputs, outcome.first_difference) == (("policy",), 6)
    assert "llm_query() with other arguments" in str(outcome)
    assert not outcome.same_answer


@pytest.mark.parametrize(
    ("inputs", "message"),
    [({}, "needed again: policy"), ({**POLICY, "ledgr": 1}, "no input 'ledgr'. It had: ledger, policy")],
)
def test_missing_and_unknown_inputs_are_named(audit, inputs, message):
    with pytest.raises(InputError, match=message):
        verify(audit.id, inputs)


@pytest.mark.slow
def test_a_persons_cell_a_later_question_a_child_and_a_moved_file_all_replay(tmp_path):
    (path := tmp_path / "fees.csv").write_text("day;fee\n03/04/2025;1,50\n05/04/2025;2,25\n")
    frame, replies = pd.DataFrame({"n": [1, 2, 3]}), Replies()
    inputs = {"fees": Table(path, dayfirst=True), "counts": frame}
    with Agent(replies.model, protocol="off").session(inputs) as session:
        replies.code("month = int(fees.day.dt.month.max())\nfinal(month)")
        session.run("Which month?")
        session.execute("factor = 10")
        replies.code(
            "import time\nprint(time.time_ns())\npart = rlm_query('Add.', {'rows': counts[counts.n > 1]})",
            "final(int(rows.n.sum()))",
            "final(part * factor + month)",
        )
        assert session.run("And so?").output == 54
    outcome = verify(session.id, {"counts": frame.copy(), "fees": path.rename(tmp_path / "moved.csv")})
    assert outcome, outcome
    assert (outcome.answer, outcome.first_difference) == (54, 2)
    with pytest.raises(InputError, match=r"fees\.csv is gone"):
        verify(session.id, {"counts": frame}, run=1)


@pytest.mark.slow
@pytest.mark.parametrize("contained", [True, False])
def test_the_steps_own_writes_are_not_repeated(tmp_path, contained):
    require(obstacle() is None, "there is no sandbox")
    (tmp_path / "in.txt").write_text("5")
    code = f"n = int(open('{tmp_path}/in.txt').read())\nopen('{tmp_path}/log', 'a').write('x')\nfinal(n)"
    sandbox = Sandbox(write=[tmp_path]) if contained else "off"
    result = Agent(scripted(code), sandbox=sandbox).run("Log it.")
    outcome = verify(result.session_id)
    assert "failed at line 2 now" in str(outcome)
    assert "--same-access" in str(outcome)
    assert (tmp_path / "log").read_text() == "x"
    if contained:
        assert verify(result.session_id, same_access=True)


@pytest.mark.parametrize(
    ("was", "now", "same", "said"),
    [
        (0.1 + 0.2, 0.3, True, "rounding alone"),
        (10_000_000_000.01, 10_000_000_000.02, False, "it was 10000000000.01"),
        (Decimal("1.20"), Decimal("1.2"), True, "trailing zeros alone"),
        (Decimal("1.20"), Decimal("1.21"), False, "it was '1.20'"),
        ("007", "7", False, "it was '007'"),
        (1, True, False, "is now True"),
        ({"a": [1, 2]}, {"a": [1]}, False, "the length of a was 2 and is now 1"),
        ({"a": 1}, {"b": 1}, False, "the set of keys"),
        (pd.DataFrame({"x": [1, 2]}), pd.DataFrame({"x": [1, 3]}), False, "rows[1].x was 2"),
        (pd.DataFrame({"x": [1]}, index=[4]), pd.DataFrame({"x": [1]}, index=[5]), False, "index[0]"),
    ],
)
def test_answers_are_compared_part_by_part(was, now, same, said):
    verdict, text = compare(codec.encode(was), codec.encode(now))
    assert verdict is same
    assert said in text
