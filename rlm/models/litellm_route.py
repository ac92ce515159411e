"""Calls any provider through litellm."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from rlm.errors import InputError
from rlm.models import wire
from rlm.models.failures import Failure
from rlm.models.loop_thread import LoopThread
from rlm.models.protocol import Completion, Message
from rlm.models.secrets import holds_secret
from rlm.models.served import Listing
from rlm.models.spec import Model, check_key

# Without these, litellm fetches files, loads any .env that it finds, and logs to stdout.
_IMPORT_SETTINGS = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOG": "ERROR",
    "LITELLM_MODE": "PRODUCTION",
}
# These can sign in without a key, in ways that litellm's own check does not see.
_OTHER_SIGN_IN = ("azure", "bedrock", "sagemaker", "vertex_ai", "databricks", "watsonx")
# Others cache unasked, refuse the marker, or (Gemini) take it as an order for paid storage.
_CLAUDE_HOSTS = ("anthropic", "azure_ai", "bedrock", "openrouter", "vertex_ai")

_lock = threading.Lock()
_loop: LoopThread | None = None


def _load() -> tuple[Any, LoopThread]:
    """litellm, and the one loop that all its calls run on.

    It keeps HTTP clients and a logging task in globals tied to the loop that made them, so calling it
    from each session's own loop would leave sockets and tasks behind.
    """
    global _loop
    with _lock:
        for name, value in _IMPORT_SETTINGS.items():
            os.environ.setdefault(name, value)
        import litellm

        if _loop is None or not _loop.alive:
            litellm.suppress_debug_info = True
            litellm.disable_hf_tokenizer_download = True
            _loop = LoopThread("rlm-litellm", finish=litellm.close_litellm_async_clients)
        return litellm, _loop


class LitellmRoute:
    def __init__(self, model: Model) -> None:
        self._model = model

    def prepare(self) -> Listing:
        self._litellm, self._loop = _load()
        name, provider = self._resolve()
        self._key = self._model.api_key or self._stand_in_key(provider)
        entry = self._catalogue_entry(name, provider)
        # litellm gives a price of 0 for a model that it merely recognises.
        self._priced = bool(entry.get("input_cost_per_token") and entry.get("output_cost_per_token"))
        self._cache_markers = (
            provider in _CLAUDE_HOSTS
            and "claude" in name.lower()
            and (provider in ("anthropic", "openrouter") or bool(entry.get("supports_prompt_caching")))
        )
        return Listing(
            context_window=entry.get("max_input_tokens"),
            output_limit=entry.get("max_output_tokens"),
            priced=self._priced,
            takes_images=bool(entry.get("supports_vision")),
        )

    async def send(self, messages: Sequence[Message], max_tokens: int) -> Completion:
        return await self._loop.run(self._send(messages, max_tokens))

    async def close(self) -> None:
        """The connections are litellm's, and serve the next session too."""

    async def _send(self, messages: Sequence[Message], max_tokens: int) -> Completion:
        model = self._model
        try:
            response = await self._litellm.acompletion(
                model=model.name,
                messages=wire.encode(messages, cache_markers=self._cache_markers),
                api_base=model.api_base,
                api_key=self._key,
                max_tokens=max_tokens,
                temperature=model.temperature,
                timeout=model.timeout + 5,  # Ours ends the attempt first, the same way on every route.
                max_retries=0,
                **model.options,
            )
        except Exception as error:
            raise self._failure(error) from None
        completion = wire.decode(response.model_dump(warnings=False), messages)
        return replace(completion, dollars=self._dollars(completion, response))

    def _resolve(self) -> tuple[str, str]:
        model = self._model
        try:
            name, provider, *_ = self._litellm.get_llm_provider(
                model.name, model.options.get("custom_llm_provider"), model.api_base, model.api_key
            )
        except self._litellm.BadRequestError:
            raise InputError(
                f"No provider is known for the model {model.name!r}. Write PROVIDER/MODEL, such as "
                f"'anthropic/claude-sonnet-4-5'; 'openai/{model.name}' with an api_base for a compatible "
                f"server; or 'local/{model.name}' for a Hugging Face model on this machine."
            ) from None
        return name, provider

    def _stand_in_key(self, provider: str) -> str | None:
        """None where litellm will find the key itself. Raises `InputError` where it would find none."""
        if provider.startswith(_OTHER_SIGN_IN) or self._litellm.api_key:
            return None
        variable = f"{provider.upper()}_API_KEY"
        if key := os.environ.get(variable, "").strip():
            check_key(key, variable)
            return key
        if provider == "openai" and self._model.api_base:
            return "none"  # The server may need no key, but OpenAI's client insists on one.
        missing = self._litellm.validate_environment(self._model.name)["missing_keys"]
        names = [name for name in missing if name.endswith(("_KEY", "_TOKEN"))]
        if variable in os.environ:  # Set but empty, which litellm's check takes for a key.
            names = [variable]
        if names and not holds_secret(self._model.options):
            raise InputError(
                f"{self._model.name} needs a key. Set {' or '.join(names)}, or pass Model(..., api_key=)."
            )
        return None

    def _catalogue_entry(self, name: str, provider: str) -> dict[str, Any]:
        try:
            return dict(self._litellm.get_model_info(name, provider, api_base=self._model.api_base))
        except Exception:  # A model that is not listed raises a bare Exception.
            return {}

    def _dollars(self, completion: Completion, response: Any) -> float | None:
        if not self._priced:
            return None
        try:
            costs = self._litellm.cost_per_token(
                model=self._model.name,
                prompt_tokens=completion.input_tokens,
                completion_tokens=completion.output_tokens,
                usage_object=None if completion.estimated else response.usage,
            )
        except Exception:  # A reply that is paid for is not lost for want of its price.
            return None
        return float(sum(costs)) or None

    def _failure(self, error: Exception) -> Failure:
        """Prefer the server's own response: litellm rewrites statuses (413 as 400) and drops error codes."""
        hint = (
            "ContextWindowExceeded: " if isinstance(error, self._litellm.ContextWindowExceededError) else ""
        )
        text = hint + str(error).partition("\nTraceback")[0]
        headers = getattr(error, "litellm_response_headers", None)
        status = getattr(error, "status_code", None)
        for cause in _causes(error):
            # By name, because litellm and OpenAI's client may use different HTTP libraries.
            kind = type(cause).__name__
            if kind == "ConnectError":
                return Failure(f"cannot connect ({cause})", unreachable=True)
            if kind == "HTTPStatusError":
                response = cause.response
                failure = Failure(response.text, response.status_code, response.headers)
                if failure.overflow or not hint:
                    return failure
        if status is None:
            return Failure(text, final=True)
        # Without a response, 422 and 500 are litellm's words for a lost connection or an unreadable reply.
        return Failure(text, None if status in (422, 500) else status, headers)


def _causes(error: BaseException | None) -> Iterator[Any]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
