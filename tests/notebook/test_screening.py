"""What an agent's kernel may show in a notebook. `test_jupyterlab.py` tries it in a browser."""

import html

import lxml.html
import pandas as pd
import pytest

from rlm.notebook.outputs import safe_bundle, safe_reply
from rlm.notebook.safe_html import safe_html
from rlm.notebook.widgets import Widgets

SCRIPT = "<img src=x onerror=run()>"
FRAME = pd.DataFrame({"supplier": ["A & B", SCRIPT], "amount": [1.5, -2.0]})


def tags(markup):
    return [element.tag for element in lxml.html.fragment_fromstring(markup).iter()]


@pytest.mark.parametrize(
    "markup",
    [
        FRAME._repr_html_(),
        FRAME.set_index(["supplier", "amount"]).assign(n=1).T._repr_html_(),
        FRAME[["amount"]].style.bar().highlight_max(color="#ff0").set_caption("Paid").to_html(),
        '<p style="font-family: \'Open Sans\'; color: rgb(1, 2, 3)"><a href="https://example.com">x</a></p>',
    ],
)
def test_plain_markup_stays_in_the_page_whole(markup):
    safe = safe_html(markup)
    assert tags(safe)[1:] == tags(f"<div>{markup}</div>")[1:]
    cells = [[cell.text for cell in lxml.html.fromstring(page).iter("td", "th")] for page in (safe, markup)]
    assert cells[0] == cells[1]


@pytest.mark.parametrize(
    "markup",
    [
        SCRIPT,
        "<script>run()</script>",
        "<svg><script>run()</script></svg>",
        '<a href="javascript:run()">x</a>',
        '<iframe src="/api/contents"></iframe>',
        '<img src="/api/contents">',
        '<b data-commandlinker-command="terminal:create-new">x</b>',
        "<body onload=run()>",
        "</body></html><script>run()</script>",
        '<p style="background: url(/api)">x</p>',
        '<p style="background: \\75rl(/api)">x</p>',
        "<style>@import '/api';</style>",
        "<style>} body { display: none }</style>",
        '<style>"{" } body { display: none }</style>',
        "<style>body:has(&) { display: none }</style>",
        FRAME.style.to_html(),
    ],
)
def test_any_other_markup_is_shown_whole_in_a_frame_with_no_origin(markup):
    safe = safe_html(markup)
    assert tags(safe) == ["div", "iframe"]
    outer = lxml.html.fromstring(safe).find("iframe")
    assert outer.get("sandbox") == "allow-scripts"
    assert "default-src 'none'" in outer.get("srcdoc")
    assert html.escape(markup) in outer.get("srcdoc")


def test_a_stylesheet_reaches_only_its_own_output():
    root = lxml.html.fromstring(safe_html("<style>body { display: none }</style>"))
    assert root.find("style").text == f":where(.{root.get('class')}) {{body {{ display: none }}}}"


def test_other_forms_of_output_become_safe_html_or_are_named():
    assert tags(safe_bundle({"text/markdown": "**Paid**"})["text/html"]) == ["div", "p", "strong"]
    assert tags(safe_bundle({"text/markdown": SCRIPT})["text/html"]) == ["div", "iframe"]
    assert tags(safe_bundle({"image/svg+xml": "<svg onload='run()'/>"})["text/html"]) == ["div", "img"]
    left = safe_bundle({"application/javascript": "run()", "text/plain": "<Javascript>"})
    assert (list(left), "Left out: application/javascript" in left["text/plain"]) == (["text/plain"], True)
    picture = {"image/png": "AAAA", "text/plain": "<Figure>"}
    assert safe_bundle(picture) == picture


def test_help_pages_and_expressions_are_screened_too():
    shown = {"data": {"text/html": SCRIPT}}
    reply = safe_reply({**shown, "payload": [shown], "user_expressions": {"x": shown}})
    for part in (reply, reply["payload"][0], reply["user_expressions"]["x"]):
        assert tags(part["data"]["text/html"]) == ["div", "iframe"]


def opened(widgets, comm, kind, module="@jupyter-widgets/controls", **state):
    identity = {"_model_module": module, "_model_name": f"{kind}Model", "_model_module_version": "2.0.0"}
    state = {**identity, "_view_module": module, "_view_name": f"{kind}View", **state}
    return widgets.opened({"comm_id": comm, "target_name": "jupyter.widget", "data": {"state": state}})[
        "data"
    ]["state"]


def updated(widgets, comm, **state):
    content = widgets.changed({"comm_id": comm, "data": {"method": "update", "state": state}})
    return content and content["data"]["state"]


def test_a_widgets_html_is_made_safe_and_its_text_is_left_alone():
    widgets = Widgets()
    assert opened(widgets, "text", "Text", value=SCRIPT)["value"] == SCRIPT
    assert tags(opened(widgets, "html", "HTML", value=SCRIPT)["value"]) == ["div", "iframe"]
    for comm in ("html", "one that opened unheard"):
        assert tags(updated(widgets, comm, value=[SCRIPT])["value"]) == ["div", "iframe"]
    captured = updated(widgets, "output", outputs=[{"data": {"application/javascript": "run()"}}])
    assert list(captured["outputs"][0]["data"]) == ["text/plain"]


def test_a_widget_cannot_bring_scripts_or_turn_into_html():
    widgets = Widgets()
    assert opened(widgets, "own", "Any", module="anywidget", _esm="run()")["_model_name"] == "LabelModel"
    assert updated(widgets, "own", _esm="run()") is None
    text = opened(widgets, "text", "Text", value=SCRIPT)
    assert updated(widgets, "text", _view_name="HTMLView") == {}
    assert updated(widgets, "text", **text | {"_view_name": "HTMLView"})["_view_name"] == "LabelView"
    assert updated(widgets, "image", format="url", background="url(/api)", description="<img src=/api>") == {}


def test_a_link_may_copy_a_value_but_not_into_html():
    widgets = Widgets()
    for comm, kind in (("a", "Text"), ("b", "Text"), ("html", "HTML")):
        opened(widgets, comm, kind)
    links = [
        opened(
            widgets,
            f"to {comm}",
            "Link",
            source=["IPY_MODEL_a", "value"],
            target=[f"IPY_MODEL_{comm}", "value"],
        )
        for comm in ("b", "html")
    ]
    assert [link["_model_name"] for link in links] == ["LinkModel", "LabelModel"]
