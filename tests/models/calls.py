"""Short ways to call a model, shared by the tests of each route."""

import asyncio
from contextlib import asynccontextmanager

from rlm.models.connect import connect
from rlm.models.protocol import Message

KEY = "sk-test-0123456789abcdef"
ROUTES = {
    "direct": {"name": "openai/unlisted"},
    "litellm-openai": {"name": "openai/unlisted", "use_litellm": True},
    "litellm-anthropic": {"name": "anthropic/claude-unlisted-9"},
}
QUESTION = (Message("system", "Answer briefly."), Message("user", "What is the total paid in January?"))


@asynccontextmanager
async def opened(model):
    chat = connect(model)
    await chat.open()
    try:
        yield chat
    finally:
        await chat.close()


def ask(model, messages=QUESTION):
    async def call():
        async with opened(model) as chat:
            return await chat.complete(messages)

    return asyncio.run(call())


def describe(model):
    async def call():
        async with opened(model) as chat:
            return await chat.open()

    return asyncio.run(call())
