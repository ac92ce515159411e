"""Calls any provider through litellm."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from rlm.errors import InputError
from rlm.models import wire
from rlm.models.litellm_loading import load
from rlm.models.protocol import Completion, Message
from rlm.models.secrets import holds_secret
from rlm.models.served import keys, ollama
from rlm.models.served.catalogue import Listing, entry_for, retirement
from rlm.models.served.failures import Failure, silence, silence_seconds
from rlm.models.served.incoming import Incoming
from rlm.models.served.terms import Terms
from rlm.models.spec import EXAMPLE, Model, effort
from rlm.models.watching import from_any_thread

if TYPE_CHECKING:
    from rlm.models.served.wiretap import Wiretap

# These can sign in without a key, in ways that litellm's own check does not see.
_OTHER_SIGN_IN = ("azure", "bedrock", "sagemaker", "vertex_ai", "databricks", "watsonx")
# Others cache unasked, refuse the marker, or (Gemini) take it as an order for paid storage.
_CLAUDE_HOSTS = ("anthropic", "azure_ai", "bedrock", "openrouter", "vertex_ai")
_NO_KEY = "none"
"""A stand-in key, which stops litellm from looking for one and satisfies clients that insist on one."""


class LitellmRoute:
    def __init__(self, model: Model) -> None:
        self._model = model

    def check_name(self) -> None:
        self._litellm, self._loop = load()
        self._resolve()

    def prepare(self) -> Listing:
        from rlm.models.served import wiretap

        self._litellm, self._loop = load()
        wiretap.install()
        name, provider, address = self._resolve()
        self._guard = keys.KeyGuard(self._model, provider, self._usual_address(name, provider))
        self._key = keys.given_key(self._model) or self._stand_in_key(provider)
        no_reply = Incoming((), active=lambda _: None)
        with wiretap.Wiretap(self._guard, no_reply).listening():  # litellm may ask the server for its window.
            return self._listing(name, provider, address)

    def _listing(self, name: str, provider: str, address: str | None) -> Listing:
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
        return Listing(
            context_window=window,
            output_limit=entry.get("max_output_tokens"),
            prices=prices if self._priced else None,
            takes_images=bool(entry.get("supports_vision")),
            reasons=bool(entry.get("supports_reasoning")),
            marks_cache=self._cache_markers,
            address=address or next(iter(keys.addresses_in_environment(provider)), None),
            withholds_key=self._guard.withholds,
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
        """Does nothing, since the connections are litellm's and serve the next session too."""

    async def _send(self, messages: Sequence[Message], terms: Terms, reply: Incoming) -> None:
        from rlm.models.served.wiretap import Wiretap

        tap = Wiretap(self._guard, reply)
        try:
            with tap.listening():
                response = await self._request(messages, terms)
                if terms.streams:
                    await _read_stream(response, reply, tap)
                else:
                    _read_whole(response, reply, tap)
        except Failure as failure:
            raise tap.failure or failure from None
        except Exception as error:
            is_over = tap.ended and reply.has_known_format
            if cause := tap.failure or (reply.failure() if is_over else None):
                raise cause from None
            # litellm refuses a stream with no finish reason, which the user may have chosen to trust.
            if not is_over or reply.ending or reply.is_whole_body:
                raise self._failure(error, accepted=tap.accepted) from None
        if tap.failure:
            raise tap.failure

    async def _request(self, messages: Sequence[Message], terms: Terms) -> Any:
        model = self._model
        return await self._litellm.acompletion(
            model=model.name,
            messages=wire.encode(messages, cache_markers=self._cache_markers),
            api_base=model.api_base,
            api_key=self._key,
            timeout=silence_seconds(model.timeout),
            max_retries=0,
            **self._settings | terms.arguments() | dict(model.options),
        )

    def _look_up(self, name: str, provider: str) -> dict[str, Any]:
        """The model's entry in the catalogue. A deployment or an alias is listed under its `base_model`."""
        model = self._model
        self._listed_name: str = model.options.get("base_model") or model.name
        if self._listed_name == model.name:
            return entry_for(self._litellm, name, provider, model.api_base, self._key)
        return entry_for(self._litellm, self._listed_name, None)

    def _checked_settings(self, name: str, provider: str, entry: dict[str, Any]) -> dict[str, Any]:
        """The settings to send.

        Raises `InputError` for one that litellm would refuse, before anything is sent.
        """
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
                model.name, model.options.get("custom_llm_provider"), model.api_base, keys.given_key(model)
            )
        except self._litellm.BadRequestError:
            raise InputError(
                f"No provider is known for the model {model.name!r}. Write PROVIDER/MODEL, such as "
                f"{EXAMPLE!r}; 'openai/{model.name}' with an api_base for a compatible "
                f"server; or 'local/{model.name}' for a Hugging Face model on this machine."
            ) from None
        return name, provider, address

    def _usual_address(self, name: str, provider: str) -> str | None:
        """Where litellm would send the call if it were given no address, if it tells."""
        with contextlib.suppress(Exception):  # Some providers have none, and each says so in its own way.
            address: str | None = self._litellm.get_llm_provider(f"{provider}/{name}", api_key=_NO_KEY)[3]
            return address
        return None

    def _stand_in_key(self, provider: str) -> str | None:
        """The key to give litellm, or None where it is to find the key itself.

        Raises `InputError` where there is none to find.
        """
        model, variable = self._model, f"{provider.upper()}_API_KEY"
        if holds_secret(model.options) and provider.startswith(_OTHER_SIGN_IN):
            return None
        finds_its_own = provider.startswith(_OTHER_SIGN_IN) or self._litellm.api_key
        if not (finds_its_own or os.environ.get(variable, "").strip()):
            if provider == "openai" and model.api_base:
                return _NO_KEY
            self._require_key(variable)
        if self._guard.withholds:
            return _NO_KEY
        return None if finds_its_own else keys.key_in(variable)

    def _require_key(self, variable: str) -> None:
        missing = self._litellm.validate_environment(self._model.name)["missing_keys"]
        names = [name for name in missing if name.endswith(("_KEY", "_TOKEN"))]
        if variable in os.environ:  # Set but empty, which litellm's check takes for a key.
            names = [variable]
        if names and not holds_secret(self._model.options):
            naming = " and name it with --api-key-env (api_key_env=)" if self._guard.withholds else ""
            raise InputError(
                f"{self._model.name} needs a key. Set {' or '.join(names)}{naming}, "
                "or pass Model(..., api_key=)."
            )

    def _failure(self, error: Exception, *, accepted: bool) -> Failure:
        """Turns litellm's exception into a `Failure`.

        Prefer the server's own response: litellm rewrites statuses (413 as 400) and drops error codes.
        """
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
                return silence(silence_seconds(self._model.timeout))
            if kind == "HTTPStatusError":
                response = cause.response
                failure = Failure(response.text, response.status_code, response.headers)
                if failure.overflow or not too_long:
                    return failure
        if accepted and status != 429:  # Any status is litellm's invention: the reply broke.
            return Failure(text)
        if status is None:
            return Failure(text, final=True)
        # Without a response, 422 and 500 are litellm's words for a lost connection or an unreadable reply.
        return Failure(text, None if status in (422, 500) else status, headers)


async def _read_stream(stream: Any, reply: Incoming, tap: Wiretap) -> None:
    """Adds a stream's chunks to the reply. litellm makes up any ending, usage or cost that a server leaves
    out.

    Only the server's own count.
    """
    merged, last_ending = None, None
    try:
        async for chunk in stream:
            data = chunk.model_dump(warnings=False)
            merged = data.pop("usage", None) or merged
            if any(choice.get("finish_reason") for choice in data["choices"]):
                last_ending = data
            _take(data, "delta", reply, tap)
    finally:
        reported = [chunk.usage.model_dump() for chunk in stream.chunks if getattr(chunk, "usage", None)]
        if reported:  # Some providers send it in parts.
            reply.usage = reported[-1] | (merged or {}) | {"cost": reported[-1].get("cost")}
        await stream.aclose()
    if reply.has_known_format:
        return
    if stream.received_finish_reason or stream.intermittent_finish_reason:
        reply.hear(last_ending)
    elif not reply.so_far().text:
        raise Failure("the reply is not a stream", kind="no_stream")


def _read_whole(response: Any, reply: Incoming, tap: Wiretap) -> None:
    data = response.model_dump(warnings=False)
    _take(data, "message", reply, tap)
    if not reply.has_known_format:
        reply.hear(data, whole=True)


def _take(data: dict[str, Any], part: str, reply: Incoming, tap: Wiretap) -> None:
    if tap.has_text:
        for choice in data["choices"]:
            choice[part]["content"] = None
    reply.take(data, whole=part == "message")


def _causes(error: BaseException | None) -> Iterator[Any]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
