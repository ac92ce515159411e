"""Stands between an agent's kernel and a notebook, and lets no script through."""

import contextlib

from rlm.notebook.outputs import Content, safe_output, safe_reply
from rlm.notebook.widgets import Widgets
from rlm.notebook.wire import Message, Received

_TEXT_ONLY = ("stream", "error", "execute_input", "clear_output", "comm_close")
_DISPLAYS = ("display_data", "update_display_data", "execute_result")


class Screen:
    def __init__(self) -> None:
        self.is_off = False
        """Whether the person has chosen to trust the kernel's output."""
        self._widgets = Widgets()

    def broadcast(self, received: Received) -> Message | None:
        """An IOPub message as the notebook may have it. None if it may not, or if it is malformed."""
        if self.is_off or received.kind in _TEXT_ONLY:
            return received.message
        content: Content | None = None
        with contextlib.suppress(KeyError, TypeError, AttributeError, ValueError):
            if received.kind in _DISPLAYS:
                content = safe_output(received.content)
            elif received.kind == "comm_open":
                content = self._widgets.opened(received.content)
            elif received.kind == "comm_msg":
                content = self._widgets.changed(received.content)
        return None if content is None else {**received.message, "content": content}

    def reply(self, content: Content) -> Content:
        return content if self.is_off else safe_reply(content)
