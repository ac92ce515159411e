"""The flags that say which models to call, where, and how."""

from __future__ import annotations

import argparse
import json
from typing import TYPE_CHECKING, Any

from rlm.errors import InputError

if TYPE_CHECKING:
    from rlm.models.spec import Model

_PRICE = {"type": float, "metavar": "DOLLARS"}
_TOKENS = {"type": int, "metavar": "TOKENS"}
_SWITCH = {"action": "store_const", "const": True}
_SETTINGS: dict[str, tuple[dict[str, Any], str]] = {
    "api_base": ({"metavar": "URL"}, "where the model is served, as with --model openai/NAME"),
    "api_key_env": ({"metavar": "NAME"}, "the environment variable that holds the key for that address"),
    "context_window": (_TOKENS, "where the model's window is not known"),
    "max_output_tokens": (_TOKENS, "for each reply, thinking included"),
    "reasoning": (
        {"choices": ["off", "low", "medium", "high"]},
        "how hard it thinks; default: the provider's",
    ),
    "timeout": ({"type": float, "metavar": "SECONDS"}, "for a whole attempt; default: 300 of silence"),
    "retries": ({"type": int, "metavar": "N"}, "after a passing fault (7)"),
    "temperature": ({"type": float, "metavar": "T"}, "default: not sent"),
    "input_price": (_PRICE, "for a million tokens, where the price is not known"),
    "output_price": (_PRICE, "likewise"),
    "cached_price": (_PRICE, "likewise, for those read from the provider's cache"),
    "cache_write_price": (_PRICE, "likewise, for those written to it"),
    "takes_images": (_SWITCH, "where that is not known"),
    "use_litellm": (_SWITCH, "also for openai/NAME with --api-base"),
    "trust_endings": (_SWITCH, "for a server that gives no finish reason, or an unknown one"),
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


def add(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument_group(
        "model", "The provider's usual variable gives its key, but not for another server: see --api-key-env."
    ).add_argument
    flag("--model", metavar="M", help="a litellm name, local or local/HF_ID; default: RLM_MODEL, else local")
    for name, (form, about) in _SETTINGS.items():
        flag(_flag(name), **form, help=about)
    flag(
        "--litellm-option",
        action="append",
        type=_option,
        metavar="NAME=VALUE",
        help="JSON or text; repeatable",
    )
    flag = parser.add_argument_group("sub-model", "By default it is the model.").add_argument
    flag(
        "--sub-model",
        metavar="M",
        help="for sub-calls and summaries; of the same provider, at the same address",
    )
    for name in _SUB_SETTINGS:
        flag(_flag(f"sub_{name}"), **_SETTINGS[name][0], help=f"as {_flag(name)}")


def options(args: argparse.Namespace, model: object, sub_model: object) -> dict[str, Model]:
    """What the flags make of an agent's or a session's two models. One that they leave alone is left out."""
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
    """Whether both were at one address, of the provider that `new` has."""
    from rlm.models.spec import Model, provider_of

    both = [_named(one) for one in (model, sub_model) if isinstance(one, str | Model)]
    providers = {provider_of(one.name) for one in (*both, new)}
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
