"""Calls any provider through litellm."""

import atexit
import contextlib
import gc
import os
import threading
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from rlm.errors import InputError
from rlm.models import ollama, wire
from rlm.models.catalogue import Listing, entry_for, retirement
from rlm.models.failures import Failure, silence
from rlm.models.incoming import Incoming
from rlm.models.protocol import Completion, Message
from rlm.models.secrets import holds_secret
from rlm.models.spec import EXAMPLE, Model, check_key, effort
from rlm.models.terms import Terms
from rlm.models.watching import from_any_thread
from rlm.support.defaults import Default
from rlm.support.threads import LoopThread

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
        with _without_collection():
            import litellm

        if _loop is None or not _loop.alive:
            # The warning is about litellm's own types.
            warnings.filterwarnings("ignore", ".*`ReadOnly` qualifier", module="pydantic")
            litellm.suppress_debug_info = True
            litellm.disable_hf_tokenizer_download = True
            _loop = LoopThread(finish=litellm.close_litellm_async_clients)
            atexit.register(_loop.close, seconds=2)
        return litellm, _loop


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    """That import makes very many lasting objects, which the garbage collector would walk again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class LitellmRoute:
    def __init__(self, model: Model) -> None:
        self._model = model

    def prepare(self) -> Listing:
        self._litellm, self._loop = _load()
        name, provider, address = self._resolve()
        self._key = self._model.api_key or self._stand_in_key(provider)
        entry = self._look_up(name, provider)
        window = entry.get("max_input_tokens")
        if ollama.serves(self._model):
            self._model = ollama.as_called(self._model, window)
            window, provider = self._model.context_window, "ollama_chat"
        self._settings = self._checked_settings(name, provider, entry)
        # litellm gives a price of 0 for a model that it merely recognises.
        prices = (
            1e6 * (entry.get("input_cost_per_token") or 0),
            1e6 * (entry.get("output_cost_per_token") or 0),
        )
        self._priced = all(prices)
        self._cache_markers = (
            provider in _CLAUDE_HOSTS
            and "claude" in self._listed_name.lower()
            and (provider in ("anthropic", "openrouter") or bool(entry.get("supports_prompt_caching")))
        )
        variables = (f"{provider.removesuffix('_chat').upper()}_{end}" for end in ("BASE_URL", "API_BASE"))
        return Listing(
            context_window=window,
            output_limit=entry.get("max_output_tokens"),
            prices=prices if self._priced else None,
            takes_images=bool(entry.get("supports_vision")),
            reasons=bool(entry.get("supports_reasoning")),
            marks_cache=self._cache_markers,
            address=address or next(filter(None, map(os.environ.get, variables)), None),
            retirement=retirement(self._listed_name, entry),
        )

    async def send(self, messages: Sequence[Message], terms: Terms, reply: Incoming) -> None:
        reply.active = from_any_thread(reply.active)
        await self._loop.run(self._send(messages, terms, reply))

    def price(self, completion: Completion, reply: Incoming) -> float | None:
        if not self._priced:
            return None
        try:
            costs = self._litellm.cost_per_token(
                model=self._listed_name,
                prompt_tokens=completion.input_tokens,
                completion_tokens=completion.output_tokens,
                usage_object=None if completion.estimated else self._litellm.Usage(**reply.usage),
                service_tier=reply.service_tier or self._model.options.get("service_tier"),
            )
        except Exception:  # A reply that is paid for is not lost for want of its price.
            return None
        return float(sum(costs)) or None

    async def close(self) -> None:
        """The connections are litellm's, and serve the next session too."""

    async def _send(self, messages: Sequence[Message], terms: Terms, reply: Incoming) -> None:
        model = self._model
        try:
            response = await self._litellm.acompletion(
                model=model.name,
                messages=wire.encode(messages, cache_markers=self._cache_markers),
                api_base=model.api_base,
                api_key=self._key,
                # It is on each read. A timeout of the user's own is on the whole attempt, and ends it first.
                timeout=model.timeout + (0 if isinstance(model.timeout, Default) else 5),
                max_retries=0,
                **self._settings | terms.arguments() | dict(model.options),
            )
            if terms.streams:
                await _read(response, reply)
            else:
                reply.add(response.model_dump(warnings=False), whole=True)
        except Failure:
            raise
        except Exception as error:
            raise self._failure(error) from None

    def _look_up(self, name: str, provider: str) -> dict[str, Any]:
        """A deployment or an alias is listed under its `base_model`."""
        model = self._model
        self._listed_name: str = model.options.get("base_model") or model.name
        if self._listed_name == model.name:
            return entry_for(self._litellm, name, provider, model.api_base)
        return entry_for(self._litellm, self._listed_name, None)

    def _checked_settings(self, name: str, provider: str, entry: dict[str, Any]) -> dict[str, Any]:
        """Raises `InputError` for one that litellm would refuse, before anything is sent."""
        model, settings = self._model, dict[str, Any]()
        if model.temperature is not None:
            settings["temperature"] = model.temperature
        never_thinks = entry.get("input_cost_per_token") and not entry.get("supports_reasoning")
        if not (model.reasoning == "off" and never_thinks):
            settings |= effort(model)
        if model.reasoning and (not entry or self._listed_name != model.name):
            settings["allowed_openai_params"] = ["reasoning_effort"]  # Only the server can tell.
        if "allowed_openai_params" in settings or model.options.get("drop_params"):
            return settings
        for argument, value in settings.items():
            try:
                self._litellm.get_optional_params(
                    model=name, custom_llm_provider=provider, **{argument: value}
                )
            except self._litellm.UnsupportedParamsError:
                ours = argument.removesuffix("_effort")
                raise InputError(
                    f"{model.name} does not take {ours}={getattr(model, ours)!r}. "
                    f"Leave out --{ours} ({ours}=) for this model."
                ) from None
        return settings

    def _resolve(self) -> tuple[str, str, str | None]:
        """The bare name, the provider, and its address where litellm tells it."""
        model = self._model
        try:
            name, provider, _, address = self._litellm.get_llm_provider(
                model.name, model.options.get("custom_llm_provider"), model.api_base, model.api_key
            )
        except self._litellm.BadRequestError:
            raise InputError(
                f"No provider is known for the model {model.name!r}. Write PROVIDER/MODEL, such as "
                f"{EXAMPLE!r}; 'openai/{model.name}' with an api_base for a compatible "
                f"server; or 'local/{model.name}' for a Hugging Face model on this machine."
            ) from None
        return name, provider, address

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

    def _failure(self, error: Exception) -> Failure:
        """Prefer the server's own response: litellm rewrites statuses (413 as 400) and drops error codes."""
        too_long = isinstance(error, self._litellm.ContextWindowExceededError)
        hint = "ContextWindowExceeded: " if too_long else ""
        text = hint + str(error).partition("\nTraceback")[0]
        headers = getattr(error, "litellm_response_headers", None)
        status = getattr(error, "status_code", None)
        for cause in _causes(error):
            # By name, because litellm and OpenAI's client may use different HTTP libraries.
            kind = type(cause).__name__
            if kind in ("ConnectError", "ConnectTimeout"):
                return Failure(f"cannot connect ({cause})", kind="unreachable")
            if kind == "ReadTimeout":
                return silence(self._model.timeout)
            if kind == "HTTPStatusError":
                response = cause.response
                failure = Failure(response.text, response.status_code, response.headers)
                if failure.overflow or not too_long:
                    return failure
        if status is None:
            return Failure(text, final=True)
        # Without a response, 422 and 500 are litellm's words for a lost connection or an unreadable reply.
        return Failure(text, None if status in (422, 500) else status, headers)


async def _read(stream: Any, reply: Incoming) -> None:
    """litellm makes up any ending, usage or cost that a server leaves out. Only the server's own count."""
    merged, convert = None, stream.chunk_creator

    def with_refusal(chunk: Any) -> Any:  # litellm drops a chunk that holds nothing else.
        if (converted := convert(chunk=chunk)) is None:
            for choice in getattr(chunk, "choices", None) or ():
                if refusal := getattr(getattr(choice, "delta", None), "refusal", None):
                    reply.add({"choices": [{"delta": {"refusal": refusal}}]})
        return converted

    stream.chunk_creator = with_refusal
    try:
        async for chunk in stream:
            data = chunk.model_dump(warnings=False)
            merged = data.pop("usage", None) or merged
            reply.add(data)
    finally:
        reported = [one.usage.model_dump() for one in stream.chunks if getattr(one, "usage", None)]
        if reported:  # Some providers send it in parts.
            reply.usage = reported[-1] | (merged or {}) | {"cost": reported[-1].get("cost")}
        await stream.aclose()
    if not (stream.received_finish_reason or stream.intermittent_finish_reason):
        reply.finish = None
        if not reply.so_far().text:
            raise Failure("the reply is not a stream", kind="no_stream")


def _causes(error: BaseException | None) -> Iterator[Any]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
