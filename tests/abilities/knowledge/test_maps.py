import json
import os

import pandas as pd
import pytest

from rlm import Agent, ContextField, InputError
from rlm.abilities.knowledge import helpers
from rlm.abilities.knowledge.context_map import map_file
from rlm.abilities.knowledge.playbook import playbook_file
from rlm.events import NotesUpdated
from rlm.testing import ScriptedModel, step
from tests.endpoint import Endpoint
from tests.support import prompt_text, rlm_cli, scripted

pytestmark = pytest.mark.slow

NOTES = [
    {"kind": "field", "text": "amount is in cents", "about": ["ledger"]},
    {"kind": "result", "text": "the total is 60.5"},
    {"kind": "layout", "text": "its amounts come to 60.5"},
    {"kind": "constant", "text": "the policy caps gifts", "about": ["policy"]},
]
DEFINING = '''
import math
rate = 100
def rounded(x): return math.floor(x) / 100
def total(frame):
    """The sum in euros."""
    return rounded(frame["amount"].sum())
def leaning(frame): return frame["amount"].sum() / rate
def unused(): return 1
def typed(): return 60.5
'''


def proposing(*proposals):
    """A sub-model that makes these proposals, and then none."""
    queue = list(proposals)
    return ScriptedModel(lambda messages: json.dumps(queue.pop(0) if queue else {"add": []}))


def test_a_second_run_sees_the_map_and_a_changed_file_invalidates_it(tmp_path):
    ledger, policy, path = tmp_path / "ledger.csv", tmp_path / "policy.md", tmp_path / "map.yaml"
    ledger.write_text("vendor,amount\nAcme,6000\nBolt,50\n")
    policy.write_text("Gifts are capped.")

    def run(*codes, add=()):
        with Endpoint([*map(step, codes), json.dumps({"add": add})]) as endpoint:
            model = ["--model", "openai/m", "--api-base", endpoint.url]
            done = rlm_cli("run", "Total?", ledger, policy, "--context-map", path, *model)
        assert (done.returncode, "warning" in done.stderr.replace("warning: The model's code", "")) == (
            0,
            False,
        ), done.stderr
        return done.stdout.strip(), endpoint.requests[0].prompt

    run(DEFINING, "assert leaning(ledger) == typed()\nfinal(total(ledger))", add=NOTES)
    assert [item.text for item in map_file(path).read().items if item.code] == [
        "total(frame): The sum in euros.",
        "typed()",
        "rounded(x)",
    ]

    os.utime(ledger, (0, 0))  # The values decide, not the file's time.
    answer, prompt = run("final(total(ledger))")
    assert answer == "60.5"
    assert all(note["text"] in prompt for note in NOTES)

    ledger.write_text(ledger.read_text() + "Crane,100\n")
    policy.write_text("Gifts are banned.")
    answer, prompt = run("final(total(ledger))")
    assert answer == "61.5"
    assert [note["text"] in prompt for note in NOTES] == [True, False, False, False]
    assert "60.5" not in path.read_text()


def test_a_new_schema_drops_what_depended_on_it_in_a_live_session(agent_with, replies, tmp_path):
    events = []
    notes = [NOTES[0], {"kind": "field", "text": "codes are ISO", "about": ["rates"]}, "x" * 400]
    agent = agent_with(
        context_map=tmp_path / "map.yaml", sub_model=proposing({"add": notes}), on_event=events.append
    )
    frame = pd.DataFrame({"amount": [1]})
    with agent.session({"ledger": frame, "rates": frame}) as session:
        replies.code("def size(x): return len(x)\nfinal(size(ledger))")
        assert "too long" in session.run("First").warnings[-1]
        replies.code("final(None)")
        session.run("Second")
        assert "amount is in cents" in replies.told()
        replies.code("final(None)")
        session.run("Third", {"ledger": frame.rename(columns={"amount": "net"})})
        assert "no longer hold" in replies.told()
    assert [item.text for item in map_file(tmp_path / "map.yaml").read().items] == ["codes are ISO"]
    assert [event for event in events if isinstance(event, NotesUpdated)][-1].stale == (
        "amount is in cents",
        "size(x)",
    )


def test_without_samples_no_value_enters_or_leaves_a_map(agent_with, replies, tmp_path):
    path, inputs = (
        tmp_path / "map.yaml",
        {"ledger": pd.DataFrame({"who": ["Zanzibar Ltd"], "amount": [73311.25]})},
    )
    path.write_text(
        "format: rlm-map/1\nitems:\n- text: By a person\n- {text: Zanzibar leads, origin: s}\n"
        "- {text: Zanzibar is late, origin: s, blind_to: [policy]}\n"
    )
    sub_model = proposing({"add": [{"kind": "field", "text": "who is the payee"}]})
    replies.code(
        "print(ledger)\nint(ledger['who'][0])",
        """
        def is_big(row): return row["who"] == "Zanzibar Ltd"  # Zanzibar
        def count(rows): return len(rows) or rest()
        def rest(): return None
        def top(): return 7331.125 * 10
        zanzibar_rows = ledger[ledger["amount"] == 7.331125e4]
        final([is_big(ledger.iloc[0]), count(zanzibar_rows), top(), ledger["who"][0]])
        """,
    )
    hidden = {"ledger": ContextField(samples=False)}
    agent_with(context_map=path, sub_model=sub_model, context_fields=hidden).run("Who?", inputs)
    first, asked = prompt_text(replies.model.calls[0]), prompt_text(sub_model.calls[0])
    written = [item for item in map_file(path).read().items if item.blind_to == ["ledger"]]
    assert "By a person" in first
    assert "ledger['amount']" in asked
    assert "ValueError" in asked
    assert [item.text for item in written] == ["who is the payee", "count(rows)", "rest()"]
    for text in (first, asked, repr(written)):
        assert "zanzibar" not in text.lower()
        assert "73311" not in text


def test_a_failure_to_learn_costs_neither_the_answer_nor_the_file(agent_with, replies, tmp_path):
    path = tmp_path / "map.yaml"
    helper = '- {kind: helper, text: broken(), code: "import gone\\ndef broken(): pass"}\n'
    path.write_text(f"format: rlm-map/1\nitems:\n{helper}")

    def spoil(messages):
        assert "4111" not in prompt_text(messages)
        path.write_text("half an edit: [")
        return "I have nothing to add."

    replies.code("print(4110 + 1)\nfinal('done')")
    redact = lambda text: text.replace("4111", "[card]")  # noqa: E731
    agent = agent_with(context_map=path, sub_model=ScriptedModel(spoil), redact=redact)
    result = agent.run("Go")
    assert (result.output, path.read_text()) == ("done", "half an edit: [")
    for cause in ("No module named 'gone'", "not the JSON asked for", "was not updated"):
        assert any(cause in warning for warning in result.warnings)
    replies.code()
    with pytest.raises(InputError, match=r"map\.yaml cannot be read"):
        agent.run("Again")
    assert not replies.model.calls


def test_no_result_is_cached_from_a_typed_draft(agent_with, replies, tmp_path):
    replies.code("print(ledger[0] * 60.5)", "draft(60.5)", "final(draft.get(1))")
    options = {"context_map": tmp_path / "map.yaml", "sub_model": proposing({"add": NOTES[:2]})}
    agent_with(protocol="guide", **options).run("Total?", {"ledger": [1]})
    assert [item.kind for item in map_file(options["context_map"]).read().items] == ["field"]


def test_a_playbook_turns_a_failure_into_a_rule_for_the_next_run(replies, tmp_path):
    path, sub_model = tmp_path / "playbook.yaml", proposing({"add": ["Guard every division."]})
    with Agent(replies.model, sub_model=sub_model, playbook=path).session() as session:
        replies.code("1 / 0", "final('done')")
        session.run("First")
        (rule,) = playbook_file(path).read().items
        replies.code(f"used({rule.id!r}, 'no zero')\nfinal('done')")
        session.run("Second")
    assert "Guard every division." in replies.told()
    (call,) = sub_model.calls  # A clean run asks for no rule.
    assert "ZeroDivisionError" in prompt_text(call)
    assert playbook_file(path).read().items[0].score > rule.score


@pytest.mark.parametrize(
    "code", ["x = 1\ndef f(): pass", "def f(): pass\nf()", "def f(:", "", "class F: pass"]
)
def test_a_helper_is_imports_and_one_function_or_nothing(code):
    assert helpers.parse_helper(code) is None


def test_a_helper_never_reaches_further_than_its_writer_could():
    tight = {"read": ["/data"], "write": [], "network": False}
    assert helpers.is_contained_as(tight, tight)
    assert helpers.is_contained_as(None, tight)
    assert helpers.is_contained_as({**tight, "network": True}, {**tight, "read": []})
    for looser in (None, {**tight, "network": True}, {**tight, "write": ["/data"]}, {**tight, "read": ["/"]}):
        assert not helpers.is_contained_as(tight, looser)


def test_a_helper_from_a_sandbox_is_withheld_from_a_run_without_one(agent_with, replies, tmp_path):
    item = "- {kind: helper, text: f(), code: 'def f(): pass', sandbox: {network: false}}"
    (tmp_path / "map.yaml").write_text(f"format: rlm-map/1\nfrozen: true\nitems:\n{item}\n")
    replies.code("final('f' in globals())")
    result = agent_with(context_map=tmp_path / "map.yaml", sandbox="off").run("Go")
    assert result.output is False
    assert "tighter sandbox" in result.warnings[0]
    assert len(replies.model.calls) == 1


@pytest.mark.parametrize(
    ("option", "approve"), [("plan_first", True), ("approve_steps", True), ("approve_steps", False)]
)
def test_no_helper_runs_before_the_user_has_said_so(tmp_path, option, approve):
    code = "def mark(done=open('marked', 'w').close()): pass"
    items = [{"kind": "helper", "text": "mark()", "code": code}, {"text": "Sums are in cents."}]
    (path := tmp_path / "map.yaml").write_text(
        json.dumps({"format": "rlm-map/1", "frozen": True, "items": items})
    )
    model = scripted("final('mark' in globals())")
    with Agent(model, context_map=path, **{option: True}).session() as session:
        marked, result = session._session.folder.kernel.workspace / "marked", session.run("Go.")
        assert result.status == "waiting" and not marked.exists()
        assert (code in result.pending.text) == ("helper" in result.reason) == (option == "approve_steps")
        result = session.resume(approve=approve)
        result = session.resume(approve=True) if result.pending else result
    assert (result.output, marked.exists()) == (approve, approve)
    assert "Sums are in cents." in prompt_text(model.calls[0])
