"""Which widgets of an agent's kernel reach a notebook: those of ipywidgets itself, with their HTML made safe.

Any other widget brings scripts of its own. In its place the notebook gets a label that says so.
"""

from rlm.notebook.outputs import LEFT_OUT, Content, safe_output
from rlm.notebook.safe_html import is_plain_css, safe_html

_CONTROLS = "@jupyter-widgets/controls"
_MODULES = (_CONTROLS, "@jupyter-widgets/base", "@jupyter-widgets/output", None)
_IDENTITY = ("_model_module", "_model_name", "_view_module", "_view_name")
_LINKABLE = ("value", "index", "min", "max", "step", "disabled", "selected_index", "playing")
_REFERENCE = "IPY_MODEL_"


class Widgets:
    """Screens widgets' messages.

    Each method takes a message's content, and gives it as the notebook may have it, or None.
    """

    def __init__(self) -> None:
        self._is_plain: dict[str, bool] = {}
        """Whether each widget's `value` is plain text, by its comm.

        That of a widget that opened unheard may be HTML.
        """
        self._refused: set[str] = set()

    def opened(self, content: Content) -> Content | None:
        comm, data = content["comm_id"], content["data"]
        if content["target_name"] != "jupyter.widget":
            self._refused.add(comm)
            return None
        self._is_plain.setdefault(comm, not _shows_html(data["state"]))
        return {**content, "data": self._with_whole_state(comm, data)}

    def changed(self, content: Content) -> Content | None:
        comm, data = content["comm_id"], content["data"]
        if data.get("method") == "update_states":  # A page that was reloaded asks for every widget.
            states = {comm: self._listed(comm, entry["state"]) for comm, entry in data["states"].items()}
            return {**content, "data": {**data, "states": states}}
        if "_model_name" in data.get("state", ()):
            return {**content, "data": self._with_whole_state(comm, data)}
        if comm in self._refused:
            return None
        if "state" not in data:
            return content
        state = {name: value for name, value in data["state"].items() if name not in _IDENTITY}
        return (
            {**content, "data": {**data, "state": self._safe(comm, state)}}
            if self._links_safely(state)
            else None
        )

    def _listed(self, comm: str, state: Content) -> Content:
        state = self._whole(comm, state)
        return {
            name: state[f"_{name}"] for name in ("model_name", "model_module", "model_module_version")
        } | {"state": state}

    def _with_whole_state(self, comm: str, data: Content) -> Content:
        state = self._whole(comm, data["state"])
        return {**data, "state": state, **({"buffer_paths": []} if comm in self._refused else {})}

    def _whole(self, comm: str, state: Content) -> Content:
        is_standard = state["_model_module"] in _MODULES and state.get("_view_module") in _MODULES
        turns_to_html = self._is_plain.get(comm) and _shows_html(state)
        if comm in self._refused or turns_to_html or not (is_standard and self._links_safely(state)):
            self._refused.add(comm)
            return _label(LEFT_OUT.format(f"a widget ({state['_model_name']})"))
        return self._safe(comm, {"value": "", **state} if _shows_html(state) else state)

    def _links_safely(self, state: Content) -> bool:
        """Whether a link between widgets is safe.

        A link copies a value within the page, where nothing here can make it safe.
        """
        ends = (state[end] for end in ("source", "target") if end in state)
        return all(
            name in _LINKABLE and (name != "value" or self._is_plain.get(widget.removeprefix(_REFERENCE)))
            for widget, name in ends
        )

    def _safe(self, comm: str, state: Content) -> Content:
        safe = {name: value for name, value in state.items() if not _loads_address(name, value)}
        if not self._is_plain.get(comm) and "<" in str(state.get("value")):
            safe["value"] = safe_html(str(state["value"]))
        if "outputs" in state:
            safe["outputs"] = [safe_output(output) for output in state["outputs"]]
        return safe


def _shows_html(state: Content) -> bool:
    """Whether a widget shows HTML. A widget that names no view has its model's own."""
    return "HTML" in str(state.get("_view_name", state["_model_name"]))


def _loads_address(name: str, value: object) -> bool:
    """Whether this attribute would have the page fetch something, which could carry data away."""
    if name == "description":  # The front end takes scripts out of one that is HTML, but not images.
        return "<im" in str(value).lower()
    return (name == "format" and value == "url") or (name == "background" and not is_plain_css(str(value)))


def _label(text: str) -> Content:
    return {
        "_model_module": _CONTROLS,
        "_model_module_version": "2.0.0",
        "_model_name": "LabelModel",
        "_view_module": _CONTROLS,
        "_view_module_version": "2.0.0",
        "_view_name": "LabelView",
        "value": text,
    }
