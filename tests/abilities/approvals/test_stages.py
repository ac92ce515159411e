"""Saved files, steering and work records, in a live kernel."""

import hashlib
import json
from pathlib import Path

import pytest

from rlm import Agent, ContextPolicy, InputError
from rlm.sessions import control
from rlm.testing import ScriptedModel, step
from tests.support import prompt_text

TABLE = "pd.DataFrame({'n': [1, 2]})"


def test_a_saved_file_has_its_hash_and_origin_and_is_collected_at_once(office):
    office.outcome = lambda entry: (office.out / "stage.csv").read_text()
    result = office.run(
        f"save({TABLE}, 'stage.csv')", f"seen = post('b1')\nsave({TABLE} * 2, 'stage.csv')", "final(seen)"
    )
    (artifact,) = result.artifacts
    assert (result.output, (office.out / "stage.csv").read_text()) == ("n\n1\n2\n", "n\n2\n4\n")
    assert artifact.sha256 == hashlib.sha256(artifact.path.read_bytes()).hexdigest()
    assert (artifact.step, artifact.rows, artifact.revision) == (result.steps[1].number, 2, 2)
    assert json.loads(json.dumps(result.to_dict()))["artifacts"][0]["path"] == str(artifact.path)


def test_final_is_held_back_until_the_deliverables_exist_and_open(office):
    broken = "save(b'\\x89PNG\\r\\n\\x1a\\n half an image', 'chart.png')"
    result = office.run(
        "final('early')", broken, f"save({TABLE}, 'due.xlsx')\nfinal('late')", deliverables=["due.xlsx"]
    )
    assert "due.xlsx has not been saved" in office.told(1)
    assert "does not open" in result.steps[1].error
    assert (result.output, [artifact.name for artifact in result.artifacts]) == ("late", ["due.xlsx"])


def test_a_deliverable_that_was_damaged_since_does_not_count(office):
    def damage(event):
        if event.type == "artifact_saved":
            office.on_event = lambda event: None
            Path(event.path).write_text("")

    office.on_event = damage
    saving = f"save({TABLE}, 'hurt.csv')\nfinal('ok')"
    result = office.run(saving, saving, deliverables=["hurt.csv"])
    assert "no longer has the hash" in office.told() and result.artifacts[0].path.stat().st_size > 0


def test_the_host_checks_a_name_for_itself(office):
    code = "from rlm_kernels.guest import host\nhost.call('save', '../up.csv', 'a' * 64, None, [])"
    result = office.run(code, "final('ok')")
    assert "not a plain file name" in result.steps[0].error and result.artifacts == []


def test_collecting_replaces_no_file_of_the_users(office):
    (office.out / "mine.md").write_text("precious")
    result = office.run("save('new', 'mine.md')\nfinal('ok')")
    assert (office.out / "mine.md").read_text() == "precious"
    assert (office.out / f"mine.{result.session_id}.md").read_text() == "new"
    assert "is kept" in result.warnings[0]


@pytest.mark.parametrize(
    "options", [{"deliverables": "a.csv"}, {"deliverables": ["a.pptx"]}, {"out": __file__}, {"out": 3}]
)
def test_bad_options_are_refused_before_any_work(options):
    with pytest.raises(InputError):
        Agent("local", **options)


def test_steering_from_another_thread_brings_new_material_to_the_next_step(office):
    office.outcome = lambda entry: office.session.steer("Use this rate.", {"rate": "1.25"})
    assert office.run("post('b2')", "final(rate)").output == "1.25"
    assert "The user adds: Use this rate." in office.told()


def test_an_answer_does_not_overtake_a_correction(office):
    def correct(event):
        if event.type == "answered":
            office.on_event = lambda event: None
            office.session.steer("In euros.")

    office.on_event = correct
    assert office.run("final('dollars')", "final('euros')").output == "euros"


def test_a_waiting_run_gets_its_steering_when_it_goes_on(office, tmp_path):
    (tmp_path / "more.csv").write_text("amount\n3\n4\n")
    office.run("ask_user('Ready?')", "final(int(more.amount.sum()))")
    for text, inputs in (("", {}), ("x" * 100_000, {}), ("Add.", {"more": tmp_path / "absent.csv"})):
        with pytest.raises(InputError):
            control.steer(office.session.id, text, inputs)
    control.steer(office.session.id, "Add these.", {"more": tmp_path / "more.csv"})
    assert office.session.resume(answer="yes").output == 7
    with pytest.raises(InputError, match="has finished"):
        control.steer(office.session.id, "Too late.")


def test_steering_and_the_brief_survive_compaction():
    first = "note('scope', 'old')\nnote('scope', 'Q3 only')\nsave('draft', 'draft.md')"
    codes = iter([first, *["print('x' * 1500)"] * 8, "save('end', 'end.md')\nfinal(note('scope'))"])
    model = ScriptedModel(lambda messages: step(next(codes)))
    agent = Agent(
        model, sub_model=ScriptedModel(lambda _: "{}"), context_policy=ContextPolicy(budget_chars=9000)
    )
    with agent.session() as session:
        session.steer("Leave out refunds.")
        result = session.run("Audit.", deliverables=["end.md"])
    last = prompt_text(model.calls[-1])
    assert result.output == ["old", "Q3 only"] and first not in last
    for kept in (
        "Leave out refunds.",
        "Goal: Audit.",
        "- save end.md",
        "(revision 2): Q3 only",
        "draft.md (step 1)",
    ):
        assert kept in last
