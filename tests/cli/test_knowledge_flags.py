from pathlib import Path

import pytest

from rlm import InputError
from rlm.cli import agent_flags, build_parser
from rlm.options.settings import Settings
from rlm.options.stored import stored_options, to_stored


def settings_from(*flags):
    return agent_flags.settings_for_new_session(build_parser().parse_args(["run", "Task", *flags]))


def test_every_flag_is_stored_so_that_a_resume_works_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tuned.md").write_text("Be exact.\n")
    flags = (
        "--context-map m --playbook p --memory db --skills s --skills builtin --mcp serve --mcp-approval all"
    )
    stored = to_stored(settings_from(*flags.split(), "--instructions-file", "tuned.md"))
    monkeypatch.chdir(tmp_path.parent)
    again = Settings().updated(**stored_options(stored))
    assert stored["needs_code"] == []
    assert [again.context_map, again.playbook, again.memory] == [
        str(tmp_path / name) for name in ("m", "p", "db")
    ]
    assert (again.skills, again.instructions) == ((str(tmp_path / "s"), "builtin"), "Be exact.")
    assert (again.mcp[0].cwd, again.mcp[0].approval) == (str(tmp_path), True)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--mcp", "gone.json"], "gone.json cannot be read"),
        (["--mcp", "serve 'unclosed"], "cannot be parsed"),
        (["--mcp", ""], "command line or a URL"),
        (["--mcp-approval", "all"], "needs a server"),
        (["--memory", ""], "memory must be"),
        (["--instructions", "a", "--instructions-file", "b"], "not both"),
    ],
)
def test_a_bad_flag_is_named(flags, cause):
    with pytest.raises(InputError, match=cause):
        settings_from(*flags)
