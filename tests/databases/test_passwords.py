"""No error repeats a database's password, whatever form its address has and wherever it was put."""

from pathlib import Path

import pytest

from contextfields import load
from contextfields.support.passwords import without_passwords
from rlm import Agent, Database, InputError
from rlm.cli import main
from tests.support import require_module, scripted

require_module("sqlalchemy")

ADDRESSES = [
    "jdbc:postgresql://127.0.0.1/erp?user=ann&password=hunter2",
    "jdbc:postgresql://ann:hunter2@127.0.0.1/erp",
    "jdbc:sqlserver://127.0.0.1;user=ann;password={hun;ter2}",
    "jdbc:oracle:thin:ann/hunter2@127.0.0.1:1521:erp",
    "host=127.0.0.1 user=ann password='hun ter2' dbname=erp",
    "password=hunter2 host=127.0.0.1",
    "Driver={PostgreSQL};Server=127.0.0.1;Uid=ann;Pwd=hunter2;",
    "mysql://ann:hunter2@127.0.0.1/erp",
    "postgresql:/ann:hunter2@127.0.0.1/erp",
    "postgresql://ann:hun@ter2@127.0.0.1/erp",
    "postgresql://ann:hun@x/ter2@127.0.0.1/erp",
    "postgresql://127.0.0.1/erp;user=ann;password=hunter2",
    "ann:hunter2@tcp(127.0.0.1:3306)/erp",
]


@pytest.mark.parametrize("address", ADDRESSES)
def test_on_the_command_line(address, capsys):
    for arguments in (["inspect", address], ["inspect", f"erp={address}"], ["show", address]):
        assert main(arguments) != 0
        assert "ter2" not in "".join(capsys.readouterr())


@pytest.mark.parametrize("address", ADDRESSES)
def test_where_no_argument_is_expected(address, capsys):
    with pytest.raises(SystemExit):
        main(["ls", "--json", address])
    assert "ter2" not in "".join(capsys.readouterr())


@pytest.mark.parametrize("address", ADDRESSES)
def test_in_a_script(address):
    for attempt in (Database, lambda text: load(Path(text))):
        with pytest.raises(InputError) as raised:
            attempt(address)
        assert "ter2" not in str(raised.value)


@pytest.mark.parametrize(
    "options", ["password=hunter2", "sslpassword=hunter2", "sslmode=require;password=hunter2"]
)
def test_a_password_among_the_options_is_not_shown_or_stored(options):
    database = Database(f"postgresql://ann@127.0.0.1/erp?{options}")
    assert "ter2" not in f"{database!r} {database._storable()}"


def test_a_url_in_place_of_the_question_or_of_a_database_reaches_no_model(home, capsys):
    url, model = "postgresql://ann:hunter2@127.0.0.1/erp", scripted("final(1)")
    with pytest.raises(InputError, match=r"Database\(url\)"):
        Agent(model).run("Total?", {"erp": url})
    assert main(["run", f"erp={url}"]) == 2
    assert "Give the question first" in capsys.readouterr().err
    assert not model.calls
    assert not any(b"hunter2" in path.read_bytes() for path in home.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "text",
    ["postgresql://ann:${PASSWORD}@db/erp", "postgresql://ann@db:5432/erp", "line 3: «ann@example.org»"],
)
def test_text_with_no_password_is_left_alone(text):
    assert without_passwords(text) == text
