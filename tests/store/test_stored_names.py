"""Our own classes and functions, which stored sessions name, must be found wherever they have moved.

The fixture is a session of commit 79dac95 whose variables hold each public name, and each class that a kernel
function gives. Never regenerate it. If a test here fails after a move, correct `rlm_kernels/stored_names.py`,
and add the old path to `rlm_kernels/migrations.py`.
"""

import base64
import io
import json
import pickletools
import pkgutil
import sys

import pytest

import contextfields
import rlm
import rlm.evidence
from rlm import Agent
from rlm_kernels import migrations, pickles, stored_names
from rlm_kernels.blobs import Blobs
from tests.store import released
from tests.support import scripted

SESSION = "1fcd077a3cef"
GUEST_FUNCTIONS = [
    "contextfields:source",
    "rlm.guest.checking:check",
    "rlm.guest.checking_drafts:draft",
    "rlm.guest.children:rlm_query",
    "rlm.guest.data:describe",
    "rlm.guest.data:describe_without_samples",
    "rlm.guest.data:hand_over",
    "rlm.guest.data:sql",
    "rlm.guest.files:files",
    "rlm.guest.files:load",
    "rlm.guest.files:source",
    "rlm.guest.history:history",
    "rlm.guest.knowledge:discover",
    "rlm.guest.saving:save",
    "rlm.guest.sub_calls:llm_map",
    "rlm.guest.sub_calls:llm_query",
]
"""All that either release wrote into a journal or an export."""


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


@pytest.mark.parametrize("name", GUEST_FUNCTIONS)
def test_a_stored_guest_function_resolves(name):
    assert pkgutil.resolve_name(name) is not None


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
