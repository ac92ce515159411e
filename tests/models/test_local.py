"""The wiring of `local`, on a model too small for its answers to mean anything."""

import asyncio
import os
import threading

import pytest

from rlm import Agent
from rlm.errors import InputError
from rlm.models.local import local_model
from rlm.models.protocol import ContextOverflow, Message
from rlm.models.spec import Model
from tests.models.calls import ask, describe, opened
from tests.support import scripted

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        not local_model.installed() and not os.environ.get("CI"), reason="needs the extra `local`"
    ),
]

SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"
TINY = Model(f"local/{SOURCE}", max_output_tokens=6)
STORY = Message("user", "Write a long story about a ledger.")


@pytest.fixture
def generator():
    describe(TINY)
    return local_model._generators[SOURCE]


def test_it_is_free_knows_its_window_and_warns_of_its_size():
    info = describe(TINY.name)
    assert (info.context_window, info.max_output_tokens, info.priced) == (8192, 2048, True)
    assert "often wrong" in info.notices[0]


def test_a_call_that_reuses_a_prefix_gives_what_transformers_gives_from_scratch(generator, capfd):
    first = [
        Message("system", "You keep the accounts of a small bakery in Leeds."),
        Message("user", "Hello."),
    ]
    second = [*first, Message("assistant", "Good morning."), STORY]
    opening = ask(TINY, first)
    ask(TINY, [Message("user", "An unrelated sub-call: is flour an asset, a cost, or neither of the two?")])
    completion = ask(TINY, second)

    chat = [{"role": message.role, "content": message.content} for message in second]
    inputs = generator._tokenizer.apply_chat_template(
        chat, add_generation_prompt=True, return_tensors="pt", return_dict=True
    )
    length = inputs["input_ids"].shape[1]
    expected = generator._network.generate(**inputs, max_new_tokens=6, do_sample=False)[0, length:]
    assert completion.text == generator._tokenizer.decode(expected)
    assert (completion.input_tokens, completion.output_tokens) == (length, 6)
    assert opening.input_tokens <= completion.cached_tokens < length
    assert completion.cut and completion.dollars == 0
    assert capfd.readouterr().out == ""


def test_generation_ends_with_the_first_python_block(generator, monkeypatch):
    block = "```python\nfinal(1)\n```"
    tokens = iter(generator._encode(f"{block}\nOutput: 999\n```python\nfinal(999)\n```"))
    monkeypatch.setattr(generator, "_next_token", lambda *_: next(tokens))
    completion = ask(TINY.name, [STORY])
    assert (completion.text, completion.cut) == (block, False)


def test_a_sub_call_goes_on_past_a_python_block(generator, monkeypatch):
    reply = "```python\nx = 1\n```\nSo the total is 1250.00"
    tokens = iter([*generator._encode(reply), min(generator._ends)])
    monkeypatch.setattr(generator, "_next_token", lambda *_: next(tokens))
    assert Agent(scripted("final(llm_query('Total?'))"), sub_model=TINY.name).run("Go.").output == reply


def test_a_cancelled_call_stops_reading_and_the_next_one_is_sound(generator):
    expected = ask(TINY, [STORY]).text
    passes, started, cancelled = [], threading.Event(), threading.Event()

    def hold(*_):
        passes.append(1)
        started.set()
        cancelled.wait(60)

    async def cancel():
        async with opened(TINY) as chat:
            call = asyncio.create_task(chat.complete([Message("user", "Add these: " + "12, " * 500)]))
            await asyncio.to_thread(started.wait, 60)
            call.cancel()
            await asyncio.wait([call])
            cancelled.set()
            return await chat.complete([STORY])

    with generator._network.register_forward_pre_hook(hold):
        assert asyncio.run(cancel()).text == expected
    assert len(passes) == 1 + 6


def test_tokens_are_counted_exactly_and_an_overflow_is_refused():
    async def count():
        async with opened(TINY) as chat:
            return chat.count_tokens("The total is 1234")

    assert asyncio.run(count()) == 8  # Three words, a space and four digits.
    with pytest.raises(ContextOverflow, match="window of 8,192"):
        ask(TINY, [Message("user", "7" * 9000)])


@pytest.mark.parametrize("has_bfloat16", [True, False])
@pytest.mark.parametrize("tokens", [1, 100])
def test_eight_bit_weights_give_nearly_the_same_outputs(monkeypatch, has_bfloat16, tokens):
    import torch

    from rlm.models.local import eight_bit

    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: has_bfloat16)
    torch.manual_seed(0)
    network, inputs = torch.nn.Sequential(torch.nn.Linear(64, 600)), torch.randn(tokens, 64)
    with torch.no_grad():
        expected = network(inputs)
        eight_bit.shrink(network)
        outputs = network(inputs.bfloat16() if has_bfloat16 else inputs)
    assert network[0].codes.dtype == torch.int8
    assert outputs.dtype == (torch.bfloat16 if has_bfloat16 else torch.float32)
    assert (outputs - expected).abs().max() < 0.04


def test_a_folder_without_a_model_is_an_input_error(tmp_path):
    with pytest.raises(InputError, match="Cannot load the local model"):
        describe(f"local/{tmp_path}")
