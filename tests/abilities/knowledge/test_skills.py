import subprocess
import sys

import pandas as pd
import pytest

from rlm import Agent, ContextPolicy, InputError, Memory, tool
from rlm.abilities.knowledge.skill_folders import read_library
from rlm.events import Compacted, KnowledgeLoaded
from rlm.testing import ScriptedModel
from tests.support import Replies, prompt_text


def write_skill(root, name, description="A guide.", body="Do it well."):
    (root / name).mkdir(parents=True)
    (root / name / "SKILL.md").write_text(f"---\nname: {name}\ndescription: {description}\n---\n{body}\n")
    return root / name


def many_tools(count, about="Looks up record number"):
    def make(number):
        def look_up(key: str) -> int:
            return number

        return tool(look_up, name=f"service_{number}", description=f"{about} {number} in the archive.")

    return [make(number) for number in range(count)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"# No front matter", "must begin with"),
        (b"---\nname: bad\n---\n", "no `description`"),
        (b"---\nname: bad\ndescription: one: two\n---\n", "line 3"),
        (b"---\nname: a/b\ndescription: x\n---\n", "its name must"),
        (b"---\nname: [1]\ndescription: x\n---\n", "no `name`"),
        (b"---\nname: bad\ndescription: caf\xe9\n---\n", "utf-8"),
        (b"---\nname: bad\ndescription: x\nmetadata: {rlm-import: gone.py}\n---\n", "gone.py"),
        (b"---\nname: a-good-one\ndescription: x\n---\n", "also has the name"),
    ],
)
def test_a_malformed_skill_is_named_and_the_others_load(tmp_path, content, cause):
    write_skill(tmp_path, "a-good-one")
    (write_skill(tmp_path, "bad") / "SKILL.md").write_bytes(content)
    library = read_library([str(tmp_path)])
    (problem,) = library.problems
    assert list(library.skills) == ["a-good-one"]
    assert str(tmp_path / "bad") in problem
    assert cause in problem


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_skill_saved_on_windows_loads(tmp_path, encoding):
    (tmp_path / "SKILL.md").write_bytes(
        "---\r\nname: vat\r\ndescription: Café\r\n---\r\nBody\r\n".encode(encoding)
    )
    skill = read_library([str(tmp_path)]).skills["vat"]
    assert (skill.description, skill.body) == ("Café", "Body")


def test_a_folder_without_a_usable_skill_is_refused(tmp_path):
    with pytest.raises(InputError, match="no skills folder"):
        read_library([str(tmp_path / "gone")])
    with pytest.raises(InputError, match=r"no SKILL\.md"):
        read_library([str(tmp_path)])
    (tmp_path / "SKILL.md").write_text("plain")
    with pytest.raises(InputError, match="must begin with"):
        read_library([str(tmp_path)])


@pytest.mark.parametrize("name", ["../outside.txt", "link.txt", ".env", "absent.md"])
def test_only_a_skills_own_files_can_be_read(tmp_path, name):
    folder = write_skill(tmp_path, "vat")
    (tmp_path / "outside.txt").write_text("private")
    (folder / ".env").write_text("private")
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    with pytest.raises(InputError, match="has no file"):
        read_library([str(tmp_path)]).skills["vat"].read(name)


def test_a_skill_and_a_tool_load_by_query_and_survive_compaction(agent_with, replies, tmp_path):
    folder = write_skill(tmp_path, "vat-rules", "Reclaiming value added tax.", "Round VAT per line.")
    (folder / "rates.md").write_text("Books: 5%")
    (write_skill(tmp_path, "broken") / "SKILL.md").write_text("oops")
    events = []
    agent = agent_with(
        skills=tmp_path,
        tools=many_tools(40),  # Under 10,000 characters, but too much for this bound.
        context_policy=ContextPolicy("lean", budget_chars=8000),
        on_event=events.append,
        sub_model=ScriptedModel(lambda messages: "{}"),
    )
    replies.code(
        "discover(skills=['reclaim tax', 'astrology'], tools=['record 17'])",
        "rates = discover(skills='vat-rules/rates.md')['vat-rules/rates.md']",
        *(f"print('{letter}' * 2000)" for letter in "abcd"),
        "final([rates, service_17('k')])",
    )
    result = agent.run("Anything")
    assert result.output == ["Books: 5%", 17]
    assert any("broken" in warning for warning in result.warnings)
    first, second, *_, last = map(prompt_text, replies.model.calls)
    assert "Round VAT" not in first
    assert "service_17(" not in first
    assert "No skill matches 'astrology'" in second
    assert "Loaded skills" in [event for event in events if isinstance(event, Compacted)][-1].recap
    for text in ("Round VAT per line.", "service_17(key: str) -> int"):
        assert (second.count(text), last.count(text)) == (1, 1)
    assert [event.kind for event in events if isinstance(event, KnowledgeLoaded)] == [
        "skill",
        "tool",
        "skill",
    ]


@pytest.mark.slow
def test_a_shipped_skills_code_runs_in_the_kernel_and_survives_a_crash(agent_with, replies):
    ledger = pd.DataFrame({"vendor": ["A", "a"], "amount": [9.5, 9.5], "date": pd.Timestamp("2025-01-01")})
    replies.code(
        "reconciliation = 1\ndiscover(skills=['duplicate-payments', 'reconciliation'])",
        "import os; os._exit(1)",
        """
        found = duplicate_payments.duplicates(ledger, vendor="vendor", amount="amount", date="date")
        report = reconciliation_skill.reconcile(ledger, found, amount="amount")
        final([found["excess"].sum(), report["summary"]["matched_pairs"], reconciliation])
        """,
    )
    result = agent_with(skills="builtin").run("Was anything paid twice?", {"ledger": ledger})
    assert result.output == [9.5, 2, 1]


@pytest.mark.slow
def test_a_thousand_skills_100_000_memories_and_500_tools_add_at_most_2000_characters(tmp_path):
    about = "Audit the vendor payments of a ledger for policy breaches. " * 17
    for number in range(1000):
        write_skill(tmp_path / "skills", f"{'vendor-payments-' * 3}{number}", about)
    Memory(tmp_path / "memory.db").add_many(f"Vendor {number} gets payments" for number in range(100_000))
    options = {
        "skills": tmp_path / "skills",
        "memory": tmp_path / "memory.db",
        "tools": many_tools(500, about),
    }

    def first_prompt(**options):
        (replies := Replies()).code("final(None)")
        Agent(replies.model, **options).run("Which vendor payments break policy?")
        return prompt_text(replies.model.calls[0])

    full = first_prompt(**options)
    assert "- vendor-payments-" in full
    assert "Likely: service_" in full
    assert len(full) - len(first_prompt()) <= 2000


def test_knowledge_that_is_off_is_not_imported():
    code = """
import sys
from rlm import Agent
from rlm.testing import ScriptedModel, step
OFF = ("rlm.abilities.knowledge", "rlm.tuning", "rlm.mcp", "mcp", "gepa")
def double(x: int) -> int: return 2 * x
assert Agent(ScriptedModel([step("final(double(2))")]), tools=[double]).run("Go").output == 4
print([name for name in sys.modules if name.startswith(OFF)])
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
