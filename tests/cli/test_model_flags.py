"""Data goes only to an address that the user named."""

import json

import pytest

from rlm import Agent, Limits, Model
from rlm.cli import agent_flags, build_parser, main
from rlm.options.settings import Settings
from rlm.testing import step
from tests.endpoint import Endpoint
from tests.support import rlm_cli

HERE, THERE = "http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1"
BIG = Model("openai/big", api_base=HERE, context_window=9000)


def models(flags, **stored):
    base = Settings().updated(**stored)
    settings = base.updated(
        **agent_flags.model_and_limits(build_parser().parse_args(["run", "Go.", *flags.split()]), base)
    )
    return settings.model, settings.sub_model


@pytest.mark.parametrize(
    ("flags", "sub_model"),
    [
        ("--sub-model openai/small", Model("openai/small", api_base=HERE)),
        ("--sub-model small", Model("small", api_base=HERE)),
        ("--sub-model anthropic/small", Model("anthropic/small")),
        ("--sub-model local", Model("local")),
        (
            f"--sub-model openai/small --sub-api-base {THERE} --sub-context-window 4000",
            Model("openai/small", api_base=THERE, context_window=4000),
        ),
        ("--sub-reasoning off", Model("openai/big", api_base=HERE, context_window=9000, reasoning="off")),
    ],
)
def test_a_sub_model_of_the_same_provider_is_at_the_same_address(flags, sub_model):
    assert models(f"--model openai/big --api-base {HERE} --context-window 9000 {flags}") == (BIG, sub_model)


@pytest.mark.parametrize(
    ("flags", "addresses"),
    [
        ("--model openai/bigger", [HERE, HERE]),
        ("--sub-model openai/smaller", [HERE, HERE]),
        ("--model anthropic/other", [None, HERE]),
        (f"--api-base {THERE}", [THERE, THERE]),
        (f"--model hosted_vllm/other --api-base {THERE}", [THERE, HERE]),
    ],
)
def test_a_new_name_keeps_the_address_of_the_model_that_it_replaces(flags, addresses):
    assert [model.api_base for model in models(flags, model=BIG, sub_model="openai/small")] == addresses


def test_every_setting_has_a_flag():
    flags = (
        "--model a/b --max-output-tokens 9 --reasoning low --timeout 5 --retries 0 --temperature 0 "
        "--input-price 1 --output-price 2 --cached-price 3 --cache-write-price 4 "
        "--takes-images --use-litellm --trust-endings --api-key-env MY_KEY "
        f"--api-base {HERE} --context-window 99 --litellm-option top_p=0.5 --litellm-option base_model=a/c"
    )
    stored, plain = models(flags)[0]._storable(), Model("a/b")._storable()
    assert [name for name in stored if stored[name] == plain[name]] == ["name"]
    assert stored["options"] == {"top_p": 0.5, "base_model": "a/c"}


@pytest.mark.slow
def test_sub_calls_and_a_resumed_run_reach_the_named_server(monkeypatch):
    script = [
        step("word = llm_query('Hello')"),
        "hi",
        step("again = llm_query('Hello again')"),
        "ho",
        step("final(word + again)"),
    ]
    with Endpoint(script) as endpoint, Endpoint([]) as provider:
        monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
        monkeypatch.setenv("OPENAI_API_KEY", "test-key")
        flags = [
            "--model",
            "openai/big",
            "--api-base",
            endpoint.url,
            "--sub-model",
            "openai/small",
            "--steps",
            1,
        ]
        session = json.loads(rlm_cli("run", "Go.", *flags, "--json").stdout)["session_id"]
        Agent("openai/bigger").resume(session, limits=Limits(steps=2))
        done = rlm_cli("resume", session, "--model", "openai/biggest", "--steps", 3)
    assert (done.stdout, provider.requests) == ("hiho\n", []), done.stderr
    assert [request.body["model"] for request in endpoint.requests] == [
        "big",
        "small",
        "bigger",
        "small",
        "biggest",
    ]


def test_the_doctor_shows_what_will_be_used(capsys):
    flags = "--model openai/m --context-window 8000 --input-price 1.5 --output-price 6"
    with Endpoint([]) as endpoint:
        main(["doctor", "--api-base", endpoint.url, *flags.split()])
    shown = " ".join(capsys.readouterr().out.split())
    limits = "window 8,000 tokens output cap 2,000 tokens price $1.5 in and $6 out"
    assert f"address {endpoint.url} {limits}" in shown
