"""Which key may go to which address.

A key that the user gave for a model goes to that model's address. A provider's own variable goes only
to that provider, or to an address that the environment sets beside it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from rlm.errors import InputError
from rlm.models.secrets import holds_secret, is_secret_name, origin, secrets_in
from rlm.models.spec import Model, check_key

if TYPE_CHECKING:
    import httpx

_AZURE = r".+\.(openai|cognitiveservices|(services|models|inference)\.ai)\.azure\.(com|us|cn)"
_AZURE += r"|.+\.api\.cognitive\.microsoft\.com"
_AWS = r"(.+\.)?(bedrock[a-z-]*|runtime\.sagemaker)\.[a-z0-9-]+\.(vpce\.)?(amazonaws\.com(\.cn)?|api\.aws)"
_OWN_HOSTS = {
    "anthropic": r"api\.anthropic\.com",
    "azure": _AZURE,
    "azure_ai": _AZURE,
    "bedrock": _AWS,
    "cohere": r"api\.cohere\.(com|ai)",
    "databricks": r".+\.(databricks\.com|azuredatabricks\.net)",
    "gemini": r"generativelanguage\.googleapis\.com",
    "huggingface": r"(.+\.)?huggingface\.(co|cloud)",
    "ollama": r"ollama\.com",
    "openai": r"(.+\.)?api\.openai\.com",
    "openrouter": r"(.+\.)?openrouter\.ai",
    "sagemaker": _AWS,
    "vertex_ai": r"(.+[.-])?aiplatform[a-z0-9.-]*\.googleapis\.com",
    "watsonx": r".+\.ml\.cloud\.ibm\.com",
}
"""The hosts of the providers that have many addresses, or whose address litellm does not tell."""
_OTHER_ADDRESS_VARIABLES = {
    "azure": ("AZURE_OPENAI_ENDPOINT",),
    "bedrock": ("AWS_BEDROCK_RUNTIME_ENDPOINT",),
    "databricks": ("DATABRICKS_HOST",),
    "huggingface": ("HF_API_BASE",),
    "vertex_ai": ("VERTEXAI_API_BASE", "VERTEX_API_BASE"),
    "watsonx": ("WATSONX_URL",),
}


def given_key(model: Model) -> str | None:
    """The key that the user gave for this model, or whose variable they named."""
    if model.api_key_env is None:
        return model.api_key
    if key := key_in(model.api_key_env):
        return key
    raise InputError(f"{model.name} takes its key from the variable {model.api_key_env}, which is not set.")


def key_in(variable: str) -> str | None:
    if key := os.environ.get(variable, "").strip():
        check_key(key, variable)
    return key or None


def addresses_in_environment(provider: str) -> list[str]:
    family = _family(provider)
    names = (f"{family.upper()}_BASE_URL", f"{family.upper()}_API_BASE")
    return list(filter(None, map(os.environ.get, (*names, *_OTHER_ADDRESS_VARIABLES.get(family, ())))))


def is_trusted(provider: str, url: str, usual: str | None = None) -> bool:
    """Whether the provider's own key may go to `url`. `usual` is the provider's address by litellm."""
    scheme, host, _ = place = origin(url)
    if scheme == "https" and re.fullmatch(_OWN_HOSTS.get(_family(provider), ""), host):
        return True
    return place in map(origin, filter(None, (usual, *addresses_in_environment(provider))))


class KeyGuard:
    """Takes out of litellm's requests any credential that is not meant for their address.

    litellm finds keys by itself, under many names and in cloud platforms' sign-ins, and for some providers
    falls back on OpenAI's. So the check is on what is about to be sent.
    """

    def __init__(self, model: Model, provider: str, usual: str | None) -> None:
        self._prefix = provider.partition("_")[0].upper()
        named = _urls({"api_base": model.api_base, **model.options})
        self._foreign = {origin(url) for url in named if not is_trusted(provider, url, usual)}
        self.withholds = model.api_base is not None and origin(model.api_base) in self._foreign
        """Whether the provider's own key may not go to the model's address."""
        self._given = set(filter(None, (given_key(model), *secrets_in([model.api_base, model.options]))))
        # From these litellm makes tokens and signatures, which we could not recognise.
        self._signs_in = holds_secret(
            {name: value for name, value in model.options.items() if "header" not in name}
        )

    def clean(self, request: httpx.Request) -> None:
        url = str(request.url)
        for name, value in list(request.headers.items()):
            if is_secret_name(name) and not self._allows(value, url):
                del request.headers[name]
        for name, value in request.url.params.multi_items():
            if is_secret_name(name) and not self._allows(value, url):
                request.url = request.url.copy_remove_param(name)

    def _allows(self, credential: str, url: str) -> bool:
        forms = {credential, credential.rpartition(" ")[2]}  # Without a word such as "Bearer".
        if forms & self._given:
            return True
        variables = [name for name, value in os.environ.items() if value.strip() in forms]
        if origin(url) in self._foreign:
            return self._signs_in and not variables
        if "OPENAI_API_KEY" not in variables or is_trusted("openai", url):
            return True
        return any(name.startswith(self._prefix) and name != "OPENAI_API_KEY" for name in variables)


def _family(provider: str) -> str:
    return re.sub("_(chat|text|beta)$", "", provider)


def _urls(value: object) -> Iterator[str]:
    if isinstance(value, str) and value.startswith(("http://", "https://")):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _urls(item)
