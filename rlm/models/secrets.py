"""Finds credentials in a model's settings, so that they stay out of journals and error messages."""

import base64
import os
import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote, urlsplit, urlunsplit

# "token" alone is a credential; "tokens" is a count. Any header may carry one.
_SECRET_NAME = re.compile(
    r"key|secret|passw|credential|auth(?!or(?!iz))|cookie|header|^sig(nature)?$|token(?!s|izer)", re.I
)
# Blanking a placeholder such as "x" or "none" would garble the message and protect nothing.
_SHORTEST_SECRET = 6


def public_url(url: str) -> str:
    """The URL without its user, password and secret query parameters."""
    parts = urlsplit(url)
    kept = [pair for pair in parts.query.split("&") if not is_secret_name(pair.partition("=")[0])]
    return urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2], query="&".join(kept)))


def origin(url: str) -> tuple[str, str, int]:
    """The scheme, host and port, which say who receives a request. All empty if it is no URL."""
    try:
        parts = urlsplit(url.strip())
        return parts.scheme, parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return "", "", 0


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def holds_secret(settings: Mapping[str, object]) -> bool:
    return any(secrets_in(settings))


def scrub(text: str, settings: Mapping[str, object]) -> str:
    """Blank whatever is secret in `settings` or the environment: providers echo keys in their errors."""
    from_environment = (value.strip() for name, value in os.environ.items() if is_secret_name(name))
    found = {*secrets_in(settings), *from_environment}
    for secret in sorted(found, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[hidden]")
    return text


def secrets_in(value: object, named_secret: bool = False) -> Iterator[str]:
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from secrets_in(item, named_secret or is_secret_name(str(key)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secrets_in(item, named_secret)
    elif isinstance(value, str) and named_secret:
        yield from (value, value.removeprefix("Bearer ").removeprefix("Basic "))
    elif isinstance(value, str) and "://" in value:
        yield from _url_secrets(value)


def _url_secrets(url: str) -> Iterator[str]:
    try:
        parts = urlsplit(url)
    except ValueError:
        return
    if login := parts.netloc.rpartition("@")[0]:
        secret = parts.password or login
        yield from (login, secret, unquote(secret), base64.b64encode(unquote(login).encode()).decode())
    for pair in parts.query.split("&"):
        name, _, secret = pair.partition("=")
        if is_secret_name(name):
            yield from (secret, unquote(secret))
