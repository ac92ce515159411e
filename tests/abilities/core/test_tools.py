import asyncio
import datetime as dt
import threading
import time
from decimal import Decimal

import pandas as pd
import pytest
from pydantic import BaseModel

from rlm import Agent, InputError, Limits, tool
from rlm.events import ToolCalled
from rlm.store.folder import SessionFolder
from tests.support import Replies, wait_until

hanging, cancelled = threading.Event(), threading.Event()


class Vendor(BaseModel):
    name: str
    since: dt.date


def double(amount: Decimal, times: int = 2) -> Decimal:
    """Multiply an amount."""
    return amount * times


async def look_up(vendor: Vendor) -> Vendor:
    await asyncio.sleep(0)
    return Vendor(name=vendor.name.upper(), since=vendor.since)


def rows(frame: pd.DataFrame, *columns: str, **renames: str) -> pd.DataFrame:
    return frame[list(columns)].rename(columns=renames)


def slow(seconds: float):
    time.sleep(seconds)
    return "rested"


def broken():
    raise KeyError("no such vendor")


def opaque():
    return object()


def leave():
    raise SystemExit(3)


async def forever():
    hanging.set()
    try:
        await asyncio.sleep(1000)
    finally:
        cancelled.set()


@pytest.fixture(scope="module")
def desk():
    replies, events = Replies(), []
    tools = [double, look_up, rows, slow, broken, opaque, leave, forever]
    with Agent(replies.model, tools=tools, on_event=events.append).session() as session:

        def run(*codes, **limits):
            replies.code(*codes)
            return session.run("Go.", limits=Limits(steps=len(codes), **limits))

        yield run, replies, events, session


def test_arguments_are_validated_and_results_keep_their_types(desk):
    run, replies, events, _ = desk
    code = """
        vendor = look_up({"name": "acme", "since": "2020-01-02"})
        final([double("1.10"), vendor, list(rows(pd.DataFrame({"a": [1], "b": [2]}), "a", a="z"))])
    """
    assert run(code).output == [Decimal("2.20"), {"name": "ACME", "since": dt.date(2020, 1, 2)}, ["z"]]
    assert (
        "double(amount: number, times: int = 2) -> number: Multiply an amount."
        in replies.model.calls[0][0].content
    )
    assert [event.name for event in events if isinstance(event, ToolCalled)][-3:] == [
        "look_up",
        "double",
        "rows",
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("double('abc')", "double() was not called: amount: Input should be a valid decimal"),
        ("double(1, True)", "times: expected a number"),
        ("double()", "missing a required argument"),
        ("double(object())", "cannot cross"),
        ("broken()", "broken() raised KeyError: 'no such vendor'"),
        ("opaque()", "ran, but its result cannot reach the kernel"),
        ("leave()", "SystemExit"),
    ],
)
def test_a_failed_call_is_an_error_in_the_step(desk, call, message):
    assert message in desk[0](call).steps[0].error


def test_tools_work_from_threads_and_await(desk):
    code = """
        import asyncio
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(16) as pool:
            threaded = list(pool.map(double, range(100)))
        final([sum(threaded), await double(1), await asyncio.to_thread(double, 2)])
    """
    assert desk[0](code).output == [9900, 2, 4]


def test_the_step_clock_pauses_during_a_tool(desk):
    assert desk[0]("final(slow(1.5))", step_seconds=1).output == "rested"


def test_a_person_can_call_a_tool_between_runs(desk):
    assert desk[3].execute("print(double(21))").output == "42"


def test_the_deadline_ends_a_tool_that_hangs_and_the_session_goes_on(desk, clock):
    run = desk[0]
    run("kept = 1")
    threading.Thread(target=lambda: hanging.wait(60) and clock.advance(2)).start()
    halted = run("half = 1\nforever()", seconds=2)
    assert (halted.status, halted.reason) == ("halted", "It reached the limit seconds=2.")
    assert cancelled.wait(30)
    assert run("final([name in globals() for name in ('kept', 'half')])").output == [True, False]


@pytest.mark.parametrize(
    ("tools", "message"),
    [
        ([lambda: 1], "not a Python identifier"),
        ([double, double], "Two tools are named 'double'"),
        (["double"], "A tool is a function"),
        (double, "must be a list"),
    ],
)
def test_bad_tools_are_refused(tools, message):
    with pytest.raises(InputError, match=message):
        Agent("local", tools=tools)


def test_a_tool_cannot_take_a_kernel_functions_name():
    with pytest.raises(InputError, match="would hide"):
        tool(double, name="final")


def test_a_thread_of_a_stopped_step_calls_no_more_tools(desk):
    run, _, events, session = desk
    code = """
        import pathlib, threading, time
        def late():
            time.sleep(0.3)
            try:
                double(777)
            except BaseException:
                pathlib.Path("refused").touch()
        threading.Thread(target=late).start()
        final(None)
    """
    run(code)
    wait_until((SessionFolder.find(session.id).kernel.workspace / "refused").exists, 20)
    assert not any("777" in str(event.arguments) for event in events if isinstance(event, ToolCalled))


def test_a_key_that_is_a_tools_default_stays_out_of_the_prompt():
    def rate(currency="GBP", api_key="sk-MARKER"):
        return currency, api_key

    assert tool(rate).doc == "rate(currency = 'GBP', api_key = ...)"
