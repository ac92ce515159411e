"""What the user says about a model: its name, where it is, and how to call it."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, Literal, TypeVar
from urllib.parse import urlsplit

from rlm.errors import InputError
from rlm.models.litellm_loading import load
from rlm.models.secrets import holds_secret, origin, public_url

T = TypeVar("T")

EXAMPLE = "anthropic/claude-sonnet-5-5"
"""The name that messages give as an example. A test fails once it is past its date."""
EFFORTS = ("off", "low", "medium", "high")

# litellm arguments that would break the contract of a call, and what to use in their place.
_RESERVED_OPTIONS = {
    "model": "the name",
    "api_base": "api_base=",
    "base_url": "api_base=",
    "api_key": "api_key=",
    "max_tokens": "max_output_tokens=",
    "max_completion_tokens": "max_output_tokens=",
    "temperature": "temperature=",
    "timeout": "timeout=",
    "max_retries": "retries=",
    "num_retries": "retries=",
    "messages": None,
    "stream": None,
    "n": None,
}
_ROUTING_OPTION = re.compile("^(api|aws|azure|vertex)_|^(custom_llm_provider|organization|project)$|headers")


@dataclass(frozen=True, repr=False)
class Model:
    """A chat model, with the settings that its name alone cannot give.

        Model("openai/qwen3", api_base="http://localhost:8000/v1", context_window=32_768)

    Attributes:
        name: A litellm name (`PROVIDER/MODEL`), `local`, or `local/HF_ID`.
        api_base: Where it is served. By default, at the provider's own service.
        api_key: Never shown or stored. By default the provider's usual environment variable, which goes
            only to that provider, or to an address that the environment sets beside it.
        api_key_env: The name of the environment variable that holds the key. The name is stored.
        context_window: In tokens. By default, what the provider's catalogue or the local model says.
        max_output_tokens: By default, at most a quarter of the window.
        timeout: Seconds for each attempt at a call. By default an attempt may take any time, but fails
            once the server has been silent for 300 seconds.
        retries: Further attempts after a rate limit, a server fault, a timeout or a lost connection.
        temperature: Not sent unless given, since some models refuse any value.
        input_price: Dollars per million tokens, as are the other prices. By default, the catalogue's.
        cached_price: For tokens read from the provider's cache. By default, `input_price`.
        takes_images: By default, what the provider's catalogue says.
        options: Further arguments for `litellm.acompletion`.
        use_litellm: Go through litellm even where the direct route would serve.
        reasoning: How hard the model thinks before it replies. By default, as the provider sees fit.
        cache_write_price: By default `input_price`, and 1.25 times that for Claude.
        trust_endings: Take a reply as whole though its server gives no finish reason, or an unknown one.
    """

    name: str
    _: KW_ONLY
    api_base: str | None = None
    api_key: str | None = None
    context_window: int | None = None
    max_output_tokens: int | None = None
    timeout: float | None = None
    retries: int = 7
    temperature: float | None = None
    input_price: float | None = None
    output_price: float | None = None
    cached_price: float | None = None
    takes_images: bool | None = None
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    use_litellm: bool = False
    reasoning: Literal["off", "low", "medium", "high"] | None = None
    cache_write_price: float | None = None
    api_key_env: str | None = None
    trust_endings: bool = False

    def __post_init__(self) -> None:
        _check_address(self)
        _check_numbers(self)
        _check_options(self)
        output_tokens(self, self.context_window, None)
        object.__setattr__(self, "options", dict(self.options))

    def __repr__(self) -> str:
        stored, plain = self._storable(), Model(self.name)._storable()
        differing = [f"{key}={value!r}" for key, value in stored.items() if repr(value) != repr(plain[key])]
        return f"Model({', '.join([repr(self.name), *differing])})"

    def _storable(self) -> dict[str, Any]:
        """JSON-able arguments that rebuild this model, less its secrets and options that are not JSON."""
        stored = {spec.name: getattr(self, spec.name) for spec in fields(self) if spec.name != "api_key"}
        stored["api_base"] = self.api_base and public_url(self.api_base)
        stored["timeout"] = self.timeout and float(self.timeout)
        stored["options"] = {
            key: value
            for key, value in self.options.items()
            if _is_json(value) and not holds_secret({key: value})
        }
        return stored


def provider_of(name: str) -> str | None:
    prefix, slash, _ = name.partition("/")
    return prefix.removesuffix("_chat") if slash or prefix == "local" else None


def placed(model: T, *others: object) -> T | Model:
    """Gives a bare name the address and key of the first of `others` that has the same provider.

    Left to itself, the name would mean the provider's own service, which the user may never have named.
    """
    if not isinstance(model, str):
        return model
    candidates = (_beside(other, model) for other in others)
    return next((candidate for candidate in candidates if candidate != Model(model)), model)


def _beside(other: object, name: str) -> Model:
    if not isinstance(other, Model) or is_local(other):
        return Model(name)
    if name == other.name:
        return other
    if len({provider_of(name), provider_of(other.name)} - {None}) > 1 or name.partition("/")[0] == "local":
        return Model(name)
    # With no address to share, "gpt-5" and "claude-sonnet-5-5" would each take the key to its own service.
    has_key = other.api_key or other.api_key_env or holds_secret(other.options)
    if has_key and not other.api_base and _listed_provider(name) != _listed_provider(other.name):
        return Model(name)
    return Model(
        name,
        api_base=other.api_base,
        api_key=other.api_key,
        api_key_env=other.api_key_env,
        trust_endings=other.trust_endings,
        timeout=other.timeout,
        retries=other.retries,
        use_litellm=other.use_litellm or bool(other.options),
        options={key: value for key, value in other.options.items() if _ROUTING_OPTION.search(key)},
    )


def _listed_provider(name: str) -> str | None:
    """Asks litellm about a name that does not say its provider."""
    if provider := provider_of(name):
        return provider
    litellm, _ = load()
    try:
        return str(litellm.get_llm_provider(name)[1])
    except litellm.BadRequestError:
        return None


def changed(model: Model, **settings: Any) -> Model:
    """The model with other settings. Its credentials were given for its address, and do not move."""
    address = settings.get("api_base")
    if address and origin(address) != origin(model.api_base or ""):
        options = {name: value for name, value in model.options.items() if not holds_secret({name: value})}
        model = replace(model, api_key=None, api_key_env=None, options=options)
    if "api_key_env" in settings:
        model = replace(model, api_key=None)
    settings["options"] = {**model.options, **settings.get("options", {})}
    return replace(model, **settings)


def is_local(model: Model) -> bool:
    return model.name.partition("/")[0] == "local"


def default_output_tokens(context_window: int | None) -> int:
    """Room for a step and some reasoning, without crowding the prompt out of a small window."""
    return 4096 if context_window is None else max(1, min(8192, context_window // 4))


def output_tokens(model: Model, window: int | None, ceiling: int | None, *, reasons: bool = False) -> int:
    """What to reserve for each reply, once the window is known. The user's own figure beats `ceiling`."""
    if model.max_output_tokens is None:
        default = default_output_tokens(window)
        if model.reasoning != "off" and (reasons or model.reasoning):  # Thinking counts as output.
            default = max(default, min(32_768, (window or 65_536) // 4))
        return min(default, ceiling or default)
    if window is not None and model.max_output_tokens >= window:
        raise InputError(
            f"max_output_tokens ({model.max_output_tokens}) leaves no room for a prompt "
            f"in the context_window of {model.name} ({window}). Lower --max-output-tokens, or raise "
            "--context-window."
        )
    return model.max_output_tokens


def effort(model: Model) -> dict[str, str]:
    """The model's `reasoning`, as an argument of a request."""
    if model.reasoning is None:
        return {}
    return {"reasoning_effort": "none" if model.reasoning == "off" else model.reasoning}


def check_key(key: object, source: str) -> None:
    """Refuses a key that cannot go in a header. An HTTP library would do so with an error that quotes it."""
    if not (isinstance(key, str) and key.isascii() and key.isprintable() and key == key.strip() != ""):
        raise InputError(f"{source} must be one line of ASCII text, with no space or line break around it.")


def _check_address(model: Model) -> None:
    name, key = model.name, model.api_key
    if not isinstance(name, str) or not name or name != name.strip() or name in ("local/", "openai/"):
        raise InputError(f"A model's name is like {EXAMPLE!r} or 'local', not {name!r}.")
    if key is not None:
        check_key(key, "api_key")
    if (variable := model.api_key_env) is not None:
        if key is not None:
            raise InputError("Give api_key or api_key_env, not both.")
        # It is not quoted, and must be in capitals, because it may be the key itself.
        if not (isinstance(variable, str) and re.fullmatch("[A-Z_][A-Z0-9_]*", variable)):
            raise InputError("api_key_env is the name of a variable, such as MY_SERVER_KEY, and not the key.")
    if model.api_base is not None and not _is_http_url(model.api_base):
        raise InputError("api_base must be an http:// or https:// URL, such as http://localhost:8000/v1.")


def _is_http_url(url: object) -> bool:
    if not isinstance(url, str) or not url.isprintable() or " " in url:
        return False
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _check_numbers(model: Model) -> None:
    for name, least in (("context_window", 2), ("max_output_tokens", 1), ("retries", 0)):
        value = getattr(model, name)
        if (value is not None or name == "retries") and (type(value) is not int or value < least):
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    for name in ("temperature", "input_price", "output_price", "cached_price", "cache_write_price"):
        value = getattr(model, name)
        if value is not None and not _is_amount(value):
            raise InputError(f"{name} must be a number of at least 0, not {value!r}.")
    if model.timeout is not None and (not _is_amount(model.timeout) or model.timeout == 0):
        raise InputError(f"timeout must be a positive number of seconds, not {model.timeout!r}.")
    prices = (model.input_price, model.output_price)
    if None in prices and {*prices, model.cached_price, model.cache_write_price} != {None}:
        raise InputError("Give both input_price and output_price, in dollars per million tokens.")


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf


def _check_options(model: Model) -> None:
    switches = (model.use_litellm, model.trust_endings)
    if not all(isinstance(on, bool) for on in switches) or not isinstance(model.takes_images, bool | None):
        raise InputError("use_litellm, trust_endings and takes_images must be True or False.")
    if not isinstance(model.options, Mapping) or not all(isinstance(key, str) for key in model.options):
        raise InputError("options must map the names of litellm arguments to their values.")
    for key in sorted(model.options.keys() & _RESERVED_OPTIONS.keys()):
        advice = f" Use {_RESERVED_OPTIONS[key]} instead." if _RESERVED_OPTIONS[key] else ""
        raise InputError(f"options cannot set {key!r}.{advice}")
    if model.reasoning not in (None, *EFFORTS):
        raise InputError(f"reasoning must be one of {', '.join(EFFORTS)}, not {model.reasoning!r}.")
    if model.reasoning and (rival := model.options.keys() & {"reasoning_effort", "thinking"}):
        raise InputError(f"reasoning and the option {min(rival)} set the same thing. Give one of them.")
    if is_local(model):
        for name in (
            "api_base",
            "api_key",
            "api_key_env",
            "temperature",
            "options",
            "use_litellm",
            "takes_images",
        ):
            if getattr(model, name):
                raise InputError(
                    f"{model.name!r} runs in this process, greedily and on text alone, so {name} does not "
                    "apply. For a server on this machine, use the name 'openai/MODEL' with an api_base."
                )


def _is_json(value: object) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True
