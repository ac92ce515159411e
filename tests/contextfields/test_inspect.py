import json
from pathlib import Path

import pytest

from contextfields import InputError, Table, load, summarize
from rlm.cli import build_parser, inspect, main


def parse(*words):
    return build_parser().parse_args(["inspect", *map(str, words)])


def inputs(*words):
    args = parse(*words)
    return inspect.read_inputs(args.inputs, args)


def test_inspect_prints_what_the_model_would_see(write, capsys):
    path = write("day,amount\n03/04/2025,5.00\n", "ledger.csv")
    args = parse(path)
    assert args.handler(args) == 0
    assert capsys.readouterr().out == summarize({"ledger": load(path)}) + "\n"
    args.handler(parse(path, "--json"))
    assert "dayfirst" in json.loads(capsys.readouterr().out)["inputs"]["ledger"]["warnings"][0]


def test_names_come_from_file_names():
    files = [
        "hmrc-25k-2011-01.csv",
        "2024.csv.gz",
        "a/class.csv",
        "final.csv",
        "x/a b.csv",
        "y/a_b.tsv",
        "sum.csv",
    ]
    assert list(inputs(*files)) == [
        "hmrc_25k_2011_01",
        "data_2024",
        "class_data",
        "final_data",
        "a_b",
        "a_b_2",
        "sum_data",
    ]
    assert list(inputs("a.csv", "a=b.csv")) == ["a_2", "a"]


def test_a_path_may_hold_an_equals_sign(write, tmp_path, monkeypatch):
    write("a\n1\n", "year=2024/a.csv")
    monkeypatch.chdir(tmp_path)
    assert inputs("year=2024/a.csv", "t=year=2024") == {"a": Path("year=2024/a.csv"), "t": Path("year=2024")}


@pytest.mark.parametrize("specs", [["a=x", "a=y"], ["final=x"], ["1a=x"], ["a="]])
def test_bad_names_are_refused(specs):
    with pytest.raises(InputError):
        inputs(*specs)


def test_flags_leave_a_document_beside_the_table_as_text(write):
    ledger, policy = write("a\n1\n"), write("Pay, but not twice.", "policy.md")
    assert inputs(ledger, policy, "--dayfirst") == {"table": Table(ledger, dayfirst=True), "policy": policy}


def test_flags_become_table_options():
    flags = [
        "--monthfirst",
        "--header",
        "none",
        "--dtype",
        "id=text",
        "--expect-total",
        "1.50",
        "--separator",
        "tab",
    ]
    expected = Table(
        "a.csv", dayfirst=False, header=None, dtypes={"id": "text"}, expect_total="1.50", separator="\t"
    )
    assert inputs("a.csv", *flags) == {"a": expected}


def test_escape_characters_never_reach_the_terminal(tmp_path, capsys):
    files = {"a\x1b[2J.csv": "a,b\n1,2\n", "memo.txt": "Dear \x1b]0;title\x07 all", "\x1b.csv": ""}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        main(["inspect", str(tmp_path / name)])
    shown = "".join(capsys.readouterr())
    assert "\\x1b" in shown and "\x1b" not in shown
