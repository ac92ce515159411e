import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rlm import InputError, Memory
from rlm.events import KnowledgeLoaded, KnowledgeUsed
from tests.support import prompt_text


@pytest.fixture
def memory(tmp_path):
    return Memory(tmp_path / "new" / "memory.db")


def texts(facts):
    return [fact.text for fact in facts]


def test_search_ranks_by_words_whatever_their_form(memory):
    memory.add_many(
        ["Müller invoices quarterly", "Acme invoices monthly", "Rent is due", "東京の支払いは月末"]
    )
    assert texts(memory.search("when does muller invoice?")) == [
        "Müller invoices quarterly",
        "Acme invoices monthly",
    ]
    assert texts(memory.search("支払い")) == ["東京の支払いは月末"]
    assert memory.search("what is the weather") == []


@pytest.mark.parametrize(
    "query", ['"', "a:b", "NEAR(", "x AND", "*", "'; DROP TABLE facts; --", "\0", "\ud800", "—", ""]
)
def test_a_query_is_never_syntax(memory, query):
    memory.add("Rent is due")
    assert memory.search(query) == []
    assert texts(memory.search(f"rent {query}")) == ["Rent is due"]


def test_a_fact_is_kept_once_and_can_be_forgotten(memory):
    fact = memory.add("Rent is due", origin="lease")
    assert memory.add(" Rent is due ", origin="rumour") == fact
    memory.forget(fact.id)
    assert (memory.count(), memory.search("rent")) == (0, [])
    with pytest.raises(InputError, match="no fact"):
        memory.forget(fact.id)
    with pytest.raises(InputError, match="A fact is some text"):
        memory.add_many(["good", None])
    assert memory.count() == 0


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("add_many", (["Rent is due"], None), "origin of a fact is text"),
        ("add_many", (None,), "list of facts"),
        ("search", (None,), "query is text"),
        ("search", ("rent", -1), "positive whole number"),
    ],
)
def test_a_bad_argument_is_named(memory, method, arguments, cause):
    with pytest.raises(InputError, match=cause):
        getattr(memory, method)(*arguments)


def test_writers_that_make_the_file_at_once_lose_nothing(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: Memory(tmp_path / "memory.db").add(f"fact {n}"), range(16)))
    assert Memory(tmp_path / "memory.db").count() == 16


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "not a database"),
        ("PRAGMA application_id=7", "another program"),
        ("PRAGMA user_version=2", "format 2"),
    ],
)
def test_a_file_that_is_not_ours_is_named_and_left_alone(memory, script, cause):
    memory.close()
    if script:
        sqlite3.connect(memory.path).executescript(script).connection.close()
    else:
        memory.path.write_text("vendor,amount\n" * 50)
    before = memory.path.read_bytes()
    with pytest.raises(InputError, match=f"memory.db.*{cause}"):
        Memory(memory.path)
    assert memory.path.read_bytes() == before


def test_format_1_still_opens(tmp_path):
    copy = shutil.copy(Path(__file__).parent / "fixtures" / "memory-1.sqlite", tmp_path)
    (fact,) = Memory(copy).search("acme")
    assert (fact.id, fact.text, fact.origin) == ("f1", "Acme bills in cents.", "contract")


def test_a_remembered_fact_is_recalled_shown_and_credited(agent_with, replies, memory):
    events = []
    agent = agent_with(
        memory=memory, on_event=events.append, redact=lambda text: text.replace("4111", "[card]")
    )
    with agent.session() as session:
        replies.code("remember('Acme pays by card ' + str(4110 + 1))\nfinal(None)")
        session.run("Learn")
        replies.code(
            "facts = recall(['acme', 'zebra'])", "used('f1', 'how it pays')\nused('f9', '?')\nfinal(facts)"
        )
        assert session.run("Recall").output == ["Acme pays by card 4111"]
    assert f"[f1] Acme pays by card [card] (session {session.id}, step 1" in replies.told()
    assert "Nothing matches ['zebra']" in replies.told()
    assert "4111" not in prompt_text(replies.model.calls[-1])
    assert [list(event.texts) for event in events if isinstance(event, KnowledgeLoaded)] == [["f1"]]
    assert [(event.id, event.why) for event in events if isinstance(event, KnowledgeUsed)] == [
        ("f1", "how it pays")
    ]


def test_any_search_function_replaces_the_store(agent_with, replies):
    async def search(query):
        if query == "down":
            raise TimeoutError("the index is down")
        return [f"about {query}", {"id": "kb-7", "text": "second", "origin": "wiki"}]

    replies.code("recall('down')", "facts = recall('rent')", "final(facts)")
    result = agent_with(memory=search).run("Recall")
    assert result.output == ["about rent", "second"]
    assert "[kb-7] second (wiki)" in replies.told()
    assert "The memory failed: TimeoutError: the index is down" in result.warnings
    assert "remember(" not in replies.model.calls[0][0].content
