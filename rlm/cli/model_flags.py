"""The flags that say which models to call, where, and how."""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING, Any

from rlm.cli.parser import Parser
from rlm.errors import InputError

if TYPE_CHECKING:
    from rlm.models.spec import Model

_PRICE = {"type": float, "metavar": "DOLLARS"}
_TOKENS = {"type": int, "metavar": "TOKENS"}
_SWITCH = {"action": "store_const", "const": True}
_SETTINGS: dict[str, tuple[dict[str, Any], str]] = {
    "api_base": ({"metavar": "URL"}, "the address of your own server, with --model openai/NAME"),
    "api_key_env": ({"metavar": "NAME"}, "the environment variable that holds the key for --api-base"),
    "context_window": (_TOKENS, "the size of the model's context window, if it is not known"),
    "max_output_tokens": (_TOKENS, "the most tokens in one reply, thinking included"),
    "reasoning": (
        {"choices": ["off", "low", "medium", "high"]},
        "how hard the model thinks (default: as the provider chooses)",
    ),
    "timeout": (
        {"type": float, "metavar": "SECONDS"},
        "the time limit for one attempt at a call (default: give up after 300 s of silence)",
    ),
    "retries": ({"type": int, "metavar": "N"}, "further attempts after a temporary fault (default: 7)"),
    "temperature": ({"type": float, "metavar": "T"}, "the sampling temperature (default: none is sent)"),
    "input_price": (_PRICE, "the price of a million input tokens, if it is not known"),
    "output_price": (_PRICE, "the price of a million output tokens"),
    "cached_price": (_PRICE, "the price of a million tokens read from the provider's cache"),
    "cache_write_price": (_PRICE, "the price of a million tokens written to that cache"),
    "takes_images": (_SWITCH, "the model accepts images, if that is not known"),
    "use_litellm": (_SWITCH, "go through litellm even for openai/NAME with --api-base"),
    "trust_endings": (_SWITCH, "accept replies from a server that gives no known finish reason"),
}
_SUB_SETTINGS = (
    "api_base",
    "api_key_env",
    "context_window",
    "max_output_tokens",
    "reasoning",
    "input_price",
    "output_price",
)


def add(parser: Parser) -> None:
    flag = parser.flags_under("model", "A provider's usual key variable is not sent to another server.")
    flag("--model", metavar="M", help="a litellm name, local or local/HF_ID (default: RLM_MODEL, else local)")
    for name, (form, about) in _SETTINGS.items():
        flag(_flag(name), **form, help=about)
    flag(
        "--litellm-option",
        action="append",
        type=_option,
        metavar="NAME=VALUE",
        help="a further argument for litellm, as JSON or text; repeatable",
    )
    flag = parser.flags_under("sub-model", "It answers the calls that steps make, and writes summaries.")
    flag(
        "--sub-model",
        metavar="M",
        help="its name (default: the model); with the model's provider, it shares the model's address",
    )
    for name in _SUB_SETTINGS:
        flag(_flag(f"sub_{name}"), **_SETTINGS[name][0], help=f"{_flag(name)}, for the sub-model")


def options(args: argparse.Namespace, model: object, sub_model: object) -> dict[str, Model]:
    """The `model` and `sub_model` options that the flags give. A model that no flag changes is left out."""
    from rlm.models.spec import changed, is_local, placed

    models: dict[str, Model] = {}
    settings = _given(args, "", tuple(_SETTINGS))
    if args.model or settings or args.litellm_option:
        main = _named(placed(args.model, model) or model)
        if args.api_base and is_local(main) and not (args.model or model):
            raise InputError("--api-base needs a model: pass --model, such as openai/NAME.")
        models["model"] = changed(main, **settings, options=dict(args.litellm_option or ()))
    new = models.get("model", model)
    of_server = _given(args, "", ("api_base", "api_key_env", "trust_endings"))
    settings = _given(args, "sub_", _SUB_SETTINGS)
    if of_server and not args.sub_api_base and _share_server(model, sub_model, models["model"]):
        settings = of_server | settings
    if args.sub_model or settings:
        sub = _named(placed(args.sub_model or sub_model, sub_model, new) or new)
        models["sub_model"] = changed(sub, **settings)
    return models


def _share_server(model: object, sub_model: object, new: Model) -> bool:
    """Whether the model and the sub-model share an address, and have the same provider as `new`."""
    from rlm.models.spec import Model, provider_of

    both = [_named(given) for given in (model, sub_model) if isinstance(given, str | Model)]
    providers = {provider_of(spec.name) for spec in (*both, new)}
    return len(both) == 2 and len(providers) == 1 and both[0].api_base == both[1].api_base


def _named(model: object) -> Model:
    from rlm.models.connect import default_name
    from rlm.models.spec import Model

    if not isinstance(model, str | Model | None):
        raise InputError("These flags need a model by name: pass --model, such as openai/NAME.")
    return model if isinstance(model, Model) else Model(model or default_name())


def _given(args: argparse.Namespace, prefix: str, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, prefix + name)) is not None}


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _option(text: str) -> tuple[str, object]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError("write NAME=VALUE, such as top_p=0.9")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value
