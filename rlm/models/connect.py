"""Turns what the user named into a model that can be called."""

import os

from contextfields.extras import install_hint
from rlm.errors import InputError
from rlm.models.local import local_model
from rlm.models.protocol import ChatModel
from rlm.models.served.direct import DirectRoute
from rlm.models.served.litellm_route import LitellmRoute
from rlm.models.served.served_model import ServedModel
from rlm.models.spec import EXAMPLE, Model, is_local

_NO_MODEL = f"""No model is named. Either:
  - name one with --model, model= or RLM_MODEL, such as RLM_MODEL={EXAMPLE}, \
and set its provider's key; or
  - try a small model on this machine, with no key. To get it, """


def connect(model: str | Model | ChatModel | None) -> ChatModel:
    """Gives a model that can be called.

    This is cheap, since the slow imports and the check for a key wait for `open`.
    """
    if model is None:
        model = default_name()
    if isinstance(model, str):
        model = Model(model)
    if isinstance(model, Model):
        return _route(model)
    if isinstance(model, ChatModel) and not isinstance(model, type):
        return model
    raise InputError(f"model must be a name or a Model, not {type(model).__name__}.")


def default_name() -> str:
    """The name of the model to use if none is given.

    A key in the environment plays no part: data goes only to a model that the user named.
    """
    if name := os.environ.get("RLM_MODEL", "").strip():
        return name
    if local_model.installed():
        return "local"
    raise InputError(_NO_MODEL + install_hint("local"))


def _route(model: Model) -> ChatModel:
    if is_local(model):
        return local_model.LocalModel(model)
    direct = model.name.startswith("openai/") and model.api_base and not (model.use_litellm or model.options)
    return ServedModel(model, DirectRoute(model) if direct else LitellmRoute(model))
