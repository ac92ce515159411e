"""Where a Jupyter Server is, with its token kept apart from everything that is shown or stored."""

import os
import re
from dataclasses import KW_ONLY, dataclass, field
from urllib.parse import parse_qs, urlsplit

from contextfields.errors import InputError

TOKEN_VARIABLE = "RLM_KERNEL_TOKEN"

_PAGE = re.compile(r"/(lab|tree|notebooks)(/(tree|workspaces)/.*|/.*\.ipynb)?/?$")
"""The end of an address that was copied from a browser."""


@dataclass(frozen=True)
class JupyterServer:
    """A Jupyter Server or Kernel Gateway that runs the session's kernel.

    Attributes:
        token: By default the URL's `?token=`, or else RLM_KERNEL_TOKEN. It is never stored.
        kernelspec: One of the server's kernels, instead of its default.
        folder: Where, on the server, sessions keep their uploads and snapshots.
    """

    url: str
    _: KW_ONLY
    token: str | None = field(default=None, repr=False)
    kernelspec: str | None = None
    folder: str | None = None

    def __post_init__(self) -> None:
        # No message here repeats what was given, since any of it may be a token.
        for name in ("url", "token", "kernelspec", "folder"):
            if not isinstance(getattr(self, name), str | None):
                raise InputError(f"JupyterServer({name}=) must be text.")
        try:
            parts = urlsplit((self.url or "").strip())
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise InputError(
                "A Jupyter Server's address looks like https://host:8888/ or https://host/user/ann/."
            )
        if "@" in parts.netloc:
            raise InputError(f"A Jupyter Server takes a token, not a login in its URL. Set {TOKEN_VARIABLE}.")
        base = _PAGE.sub("", parts.path).rstrip("/")
        object.__setattr__(self, "url", f"{parts.scheme}://{parts.netloc}{base}/")
        object.__setattr__(self, "token", self.token or parse_qs(parts.query).get("token", [None])[0])

    def _secret(self) -> str:
        token = (self.token or os.environ.get(TOKEN_VARIABLE, "")).strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("The Jupyter Server's token has characters that no token has. Copy it again.")
        return token

    @property
    def _is_loopback(self) -> bool:
        return urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1")

    def _storable(self) -> dict[str, str | None]:
        return {"url": self.url, "kernelspec": self.kernelspec, "folder": self.folder}
