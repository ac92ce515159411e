import asyncio
import json
import stat

import pytest

from rlm import Agent, InputError
from rlm.cli import main
from rlm.store.folder import SessionFolder
from rlm.telemetry import JsonLines
from tests.endpoint import Endpoint
from tests.support import scripted


def test_a_stream_and_a_file_both_hold_the_whole_journal(tmp_path):
    path = tmp_path / "events.jsonl"
    stream = Agent(scripted("print(text)", "final(len(text))"), on_event=JsonLines(path)).stream(
        "Go.", {"text": "two\nlines \u2028 é"}
    )
    events = list(stream)
    assert stream.result.output == 13
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for source in (events, SessionFolder.find(stream.result.session_id).read().events):
        assert lines == [json.loads(json.dumps(event.to_dict())) for event in source]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with pytest.raises(InputError, match="read once"):
        list(stream)


def test_leaving_the_loop_halts_the_run():
    stream = Agent(scripted("import time; time.sleep(200)")).stream("Go.")
    for event in stream:
        if event.type == "step_started":
            break
    folder = SessionFolder.find(event.session_id)
    assert folder.read().events[-1].status == "halted" and not folder.is_driven()
    with pytest.raises(InputError, match="run to its end"):
        stream.result  # noqa: B018


def test_a_failing_callback_fails_neither_the_run_nor_an_async_stream():
    async def read():
        stream = Agent(scripted("final('done')"), on_event=lambda event: 1 / 0).stream("Go.")
        return [event.type async for event in stream], stream.result

    kinds, result = asyncio.run(read())
    assert (kinds[-1], result.output) == ("run_finished", "done")
    assert any("ZeroDivisionError" in warning for warning in result.warnings)


def test_bad_input_is_raised_by_the_loop(tmp_path):
    with pytest.raises(InputError, match=r"missing\.csv"):
        list(Agent(scripted()).stream("Go.", {"rows": tmp_path / "missing.csv"}))


def test_an_events_file_that_cannot_be_written_is_bad_input(tmp_path, capsys):
    with Endpoint([]) as endpoint:
        model = ("--model", "openai/m", "--api-base", endpoint.url)
        code = main(["run", "Go.", "--events", str(tmp_path / "no" / "events.jsonl"), *model])
    assert code == 2 and "Events cannot be written" in capsys.readouterr().err
