import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from rlm import InputError
from rlm.abilities.knowledge.context_map import map_file
from rlm.abilities.knowledge.learning import parse_proposal
from rlm.abilities.knowledge.notes import Edits, Item
from rlm.abilities.knowledge.playbook import playbook_file

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def file(tmp_path):
    return map_file(tmp_path / "map.yaml")


def learned(text):
    return Item(text=text, origin="s")


def texts(file):
    return [item.text for item in file.read().items]


def test_format_1_is_read_and_a_persons_part_survives_a_rewrite(file):
    shutil.copy(FIXTURES / "map-1.yaml", file.path)
    own, result, helper = file.read().items
    assert (result.data["ledger"].content, helper.sandbox["network"]) == ("9e02", False)
    file.update(Edits(remove=frozenset(item.key for item in (own, result, helper))))
    assert file.read().items == [own, helper]
    assert file.path.read_text().startswith("# Reviewed in March.\n")
    assert texts(playbook_file(FIXTURES / "playbook-1.yaml")) == ["Print the columns before selecting one."]


def test_a_rewrite_keeps_every_comment(file):
    items = "  # two\n- text: 'no # comment'  # three\n- text: | # four\n    # nor this\n"
    file.path.write_text(f"format: rlm-map/1 # one\nitems:\n{items}# five")
    for _ in range(2):
        file.update(Edits([learned("new")]))
        assert file.path.read_text().startswith("# one\n# two\n# three\n# four\n# five\nformat")
    assert texts(file)[0] == "no # comment"


def test_what_helped_least_is_evicted_to_the_budget(file):
    file.path.write_text("format: rlm-map/1\nbudget_chars: 70\nitems:\n- text: mine\n")
    file.update(Edits([used := learned("used"), learned("idle")]))
    applied = file.update(Edits([learned("new!")], credit={used.key: 2}))
    assert texts(file) == ["mine", "used", "new!"]
    assert [item.text for item in applied.evicted] == ["idle"]
    assert sum(len(item.line) + 1 for item in file.read().items) <= 70


def test_a_frozen_file_is_not_written(file):
    file.path.write_text(text := "format: rlm-map/1\nfrozen: yes\n")
    assert file.update(Edits([learned("new")])) is None
    assert file.path.read_text() == text


def test_concurrent_updates_lose_no_edit(file):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: map_file(file.path).update(Edits([learned(f"note {n}")])), range(24)))
    assert sorted(texts(file)) == sorted(f"note {n}" for n in range(24))


@pytest.mark.parametrize(
    "text", ["no", "007", "a: b # c", "- x\n# y\n", "naïve €", "\x1b[31m", "!!python/name:os"]
)
def test_any_text_is_stored_as_it_is(file, text):
    file.update(Edits([learned(text)]))
    file.update(Edits())
    assert texts(file) == [text]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"format: rlm-map/1\nitems: [\n", "line 3"),
        (b"vendor,amount\nAcme,5\n", "does not begin with"),
        (b"format: rlm-map/2\n", "upgrade"),
        (b"format: rlm-playbook/1\n", "not 'rlm-map/1'"),
        (b"format: rlm-map/1\nfreeze: true\n", "freeze"),
        (b"format: rlm-map/1\nitems:\n- text: a\n- kind: field\n", "item 2 text"),
        (b"format: rlm-map/1\nitems:\n- text: a\nitems:\n- text: b\n", "line 4.*twice"),
        (b"\x89PNG\x00", "utf-8"),
    ],
)
def test_a_corrupt_file_is_named_and_left_as_it_is(file, content, cause):
    file.path.write_bytes(content)
    with pytest.raises(InputError, match=f"map.yaml cannot be read.*{cause}"):
        file.update(Edits([learned("new")]))
    assert file.path.read_bytes() == content


def test_a_proposal_is_found_among_prose_and_fences():
    assert parse_proposal('Use {x}.\n```json\n{"add": ["a {rule}"]}\n```').add == ["a {rule}"]
    assert parse_proposal("{}").add == []
    for reply in ("nothing", '{"add": 5}', '{"add": [{"text": "cut"}'):
        assert parse_proposal(reply) is None
