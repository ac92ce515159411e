"""Our own classes and functions, which stored sessions name, must be found wherever they have moved.

The fixture is a session of commit 79dac95 whose variables hold each public name, and each class that a kernel
function gives. Its notebook uses a skill, `%%replay` and the result of an approved call. Never regenerate
either. If a test here fails after a move, correct `rlm_kernels/stored_names.py`, and add the old path to
`rlm_kernels/migrations.py`.
"""

import base64
import contextlib
import io
import json
import pickletools
import pkgutil
import re
import sqlite3
import subprocess
import sys

import pytest

import contextfields
import rlm
import rlm.evidence
import rlm.skills
from rlm import Agent
from rlm_kernels import migrations, pickles, stored_names
from rlm_kernels.blobs import Blobs
from tests.store import released
from tests.support import scripted

SESSION = "1fcd077a3cef"
GUEST_FUNCTION = re.compile(r"\b(?:rlm|contextfields)[\w.]*:\w+")


def paths_in(stream):
    """The module and the name of each class or function of ours that a pickle refers to by its path."""
    pushed, memo, paths = [], [], set()
    for opcode, argument, _ in pickletools.genops(stream):
        if opcode.name == "MEMOIZE":
            memo.append(pushed[-1])
        elif opcode.name != "FRAME":
            if opcode.name == "STACK_GLOBAL":
                paths.add(tuple(pushed[-2:]))
            pushed.append(memo[argument] if opcode.name.endswith("BINGET") else argument)
    return {path for path in paths if path[0].partition(".")[0] in stored_names.PACKAGES}


def released_paths():
    (manifest,) = (released.FIXTURES / "release-2-names").glob(f"sessions/{SESSION}/state/snapshots/*")
    streams = (base64.b64decode(group["stream"]) for group in json.loads(manifest.read_text())["groups"])
    return {path for stream in streams for path in paths_in(stream)}


def test_every_path_in_a_released_snapshot_or_in_the_table_resolves():
    assert ("contextfields.database", "Database.query") in released_paths()
    unpickler = pickles.Unpickler(io.BytesIO(b"\x80\x05N."))
    unpickler.load()  # This sets the protocol, which decides whether a name may have dots.
    for module, name in sorted({*released_paths(), *migrations.PICKLED_PATHS}):
        assert callable(unpickler.find_class(module, name))


def released_texts():
    """All that the releases wrote into the fixtures' exports and journals."""
    yield from (export.read_text() for export in released.FIXTURES.rglob("*.txt"))
    for file in released.FIXTURES.rglob("journal.sqlite"):
        with contextlib.closing(sqlite3.connect(f"{file.as_uri()}?immutable=1", uri=True)) as journal:
            yield from (data for (data,) in journal.execute("SELECT data FROM events"))


def test_every_guest_function_in_a_released_journal_or_export_resolves():
    names = {name for text in released_texts() for name in GUEST_FUNCTION.findall(text)}
    assert len(names) == 16  # The releases could write no other.
    assert all(pkgutil.resolve_name(name) is not None for name in names)


@pytest.mark.slow
def test_a_released_notebook_finds_replay_its_methods_and_its_magic(home, tmp_path):
    notebook = released.install("release-2-names", home, {"/audit": tmp_path}) / "approved.ipynb"
    used = ("%%replay", "replay.load(", "replay.value(", "replay.confirm(", "describe_without_samples")
    assert all(name in notebook.read_text() for name in used)
    command = [sys.executable, "-m", "IPython", f"--ipython-dir={tmp_path}", notebook]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert "The same inputs gave the same answer" in done.stdout, done.stdout + done.stderr


def test_the_helpers_that_stored_skill_scripts_import_keep_their_names():
    assert set(rlm.skills.__all__) >= {
        *("UNITS_IN_ONE", "amounts_in_units", "column_of", "day_numbers", "from_units"),
        *("reference_words", "require_numbers", "text_of", "to_units"),
    }
    assert stored_names.name_of(rlm.skills.day_numbers) == "rlm.skills:day_numbers"


def test_todays_pickles_name_no_path_of_ours(tmp_path):
    (ledger := tmp_path / "pay.csv").write_text("day,amount\n01/02/2025,0.10\n02/03/2025,200.20\n")
    packages = (contextfields, rlm, rlm.evidence)
    definitions = [getattr(package, name) for package in packages for name in package.__all__]
    definitions += [*map(stored_names.find, stored_names.LOCATIONS), stored_names.find("Database.query")]
    blobs = Blobs(tmp_path)
    packed = pickles.pack([definitions, contextfields.load(ledger), rlm.Table(ledger)], blobs.namer())
    assert paths_in(packed.stream) == set()
    again, loaded, table = pickles.unpack(packed.write(blobs), blobs)
    assert (again, loaded.value.amount.tolist(), table) == (definitions, [0.1, 200.2], rlm.Table(ledger))


@pytest.mark.slow
def test_a_released_snapshot_of_our_own_classes_and_functions_comes_back(home):
    released.install("release-2-names", home, {})
    code = (
        "import pkgutil\n"
        "final([all(value is pkgutil.resolve_name(name) for name, value in public.items()), options.header,"
        " loaded.value.amount.sum(), loaded.files[0].size, list(loaded.origins[None][0].lines),"
        " count().n.item(), terms.pages, isinstance(terms, kinds[4]), len(methods),"
        " [type(error).__name__ for error in errors], rlm.evidence.__name__])"
    )
    with Agent(scripted(code)).session(resume=SESSION) as session:
        result = session.run("And?")
        errors = ["HostCallError", "InputError", "CodecError"]
        expected = [True, 1, pytest.approx(200.3), 45, [2, 3], 7, ["Pay in 30 days."], True, 5, errors]
        assert result.output == [*expected, "rlm.evidence"], result.steps
        if sys.version_info[:2] == (3, 11):  # Functions are stored as bytecode.
            assert (result.warnings, session.execute("seven()").output) == ([], "7")
