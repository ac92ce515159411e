import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rlm import Agent, InputError, Memory, Model, tool
from rlm import events as e
from rlm.models.protocol import Completion
from rlm.telemetry import OpenTelemetry
from rlm.testing import ScriptedModel, step
from tests import manual
from tests.endpoint import Endpoint, Fault, Reply
from tests.support import require_module, rlm_cli, scripted

require_module("opentelemetry")

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest  # noqa: E402
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest  # noqa: E402
from opentelemetry.sdk.trace import TracerProvider  # noqa: E402
from opentelemetry.sdk.trace.export import SimpleSpanProcessor  # noqa: E402
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter  # noqa: E402

pytestmark = pytest.mark.slow

MARKER = "Zanzibar"


class Collector(ThreadingHTTPServer):
    """Receives OTLP over HTTP."""

    def __init__(self, status=200):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.status = f"http://127.0.0.1:{self.server_port}", status
        self.bodies = {"/v1/traces": [], "/v1/metrics": []}

    @property
    def spans(self):
        requests = map(ExportTraceServiceRequest.FromString, self.bodies["/v1/traces"])
        return [
            s for r in requests for res in r.resource_spans for scope in res.scope_spans for s in scope.spans
        ]

    def metric(self, name):
        [resource] = ExportMetricsServiceRequest.FromString(self.bodies["/v1/metrics"][-1]).resource_metrics
        return next(one for scope in resource.scope_metrics for one in scope.metrics if one.name == name)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies[self.path].append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(self.server.status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def collecting(status=200):
    with Collector(status) as collector:
        threading.Thread(target=collector.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield collector
        finally:
            collector.shutdown()


def about(item):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in item.attributes}


def tree(spans, parent=b""):
    children = sorted((s for s in spans if s.parent_span_id == parent), key=lambda s: s.end_time_unix_nano)
    return [(s.name, below) if (below := tree(spans, s.span_id)) else s.name for s in children]


def lookup(place: str) -> str:
    """Where a place is."""
    return f"{place} is far"


def in_memory(**options):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return OpenTelemetry(tracer_provider=provider, **options), provider.get_tracer("caller"), exporter


def test_a_collector_gets_the_tree_and_the_token_totals_but_no_content():
    script = [
        Reply(step(f"print(lookup('{MARKER}'), llm_query('{MARKER}?'))\n{MARKER}"), cached_tokens=7),
        f"{MARKER}!",
        step(f"final(rlm_query('Ask about {MARKER}.'))"),
        step(f"final(llm_query('{MARKER} again?'))"),
        Reply(f"{MARKER} again!", cached_tokens=2),
    ]
    with collecting() as collector, Endpoint(script) as endpoint:
        otel = OpenTelemetry(collector.url)
        big, small = (Model(f"openai/{name}", api_base=endpoint.url) for name in ("big", "small"))
        result = Agent(big, sub_model=small, tools=[lookup], on_event=otel).run(MARKER, {"text": MARKER})
        for provider in otel._providers:
            provider.shutdown()
    assert result.output == f"{MARKER} again!"
    spans = collector.spans
    child = ("invoke_agent child", ["chat big", ("step 1", ["chat small"])])
    first = ("step 1", ["execute_tool lookup", "chat small"])
    assert tree(spans) == [("invoke_agent rlm", ["chat big", first, "chat big", ("step 2", [child])])]
    assert len({span.trace_id for span in spans}) == 1
    [root] = (about(span) for span in spans if not span.parent_span_id)
    chats = [about(span) for span in spans if span.name.startswith("chat")]
    totals = {"input": endpoint.input_tokens, "output": endpoint.output_tokens, "cache_read.input": 9}
    for kind, total in totals.items():
        key = f"gen_ai.usage.{kind}_tokens"
        assert sum(chat[key] for chat in chats) == root[key] == total
    points = collector.metric("gen_ai.client.token.usage").histogram.data_points
    assert sum(point.sum for point in points) == endpoint.input_tokens + endpoint.output_tokens
    assert "rlm.usage.dollars" not in root  # The price is unknown, which is not 0.
    assert [about(span)["error.type"] for span in spans if span.status.code == 2] == ["NameError"]
    assert not any(MARKER.encode() in body for bodies in collector.bodies.values() for body in bodies)
    usage = result.usage
    assert {role: part.calls for role, part in usage.by_role.items()} == {"actor": 2, "sub": 2, "child": 1}
    assert {name: part.cached_tokens for name, part in usage.by_model.items()} == {
        "openai/big": 7,
        "openai/small": 2,
    }


def test_a_known_cost_is_on_the_call_and_on_the_run():
    otel, _, exporter = in_memory()
    Agent(scripted("final(len(''))", dollars_per_call=0.25), on_event=otel).run("Go.")
    costs = {span.name: span.attributes.get("rlm.usage.dollars") for span in exporter.get_finished_spans()}
    assert costs == {"chat scripted": 0.25, "step 1": None, "invoke_agent rlm": 0.25}


def test_content_is_recorded_on_request_under_the_callers_span():
    otel, tracer, exporter = in_memory(content=True)
    with tracer.start_as_current_span("request") as request:
        Agent(scripted(f"final(lookup('{MARKER}'))"), tools=[lookup], on_event=otel).run("Where?")
    spans = {span.name: span for span in exporter.get_finished_spans()}
    root, tool = spans["invoke_agent rlm"], spans["execute_tool lookup"].attributes
    assert root.parent.span_id == request.get_span_context().span_id
    assert "Where?" in root.attributes["gen_ai.input.messages"]
    assert f"{MARKER} is far" in root.attributes["gen_ai.output.messages"]
    assert tool["gen_ai.tool.call.arguments"] == f'{{"place": "{MARKER}"}}'


def test_each_output_message_has_its_finish_reason():
    otel, _, exporter = in_memory(content=True)
    replies = [Completion("Let me", 9, 2, cut=True), step("final(len(''))")]
    Agent(ScriptedModel(replies), on_event=otel).run("Go.")
    outputs = filter(
        None, (span.attributes.get("gen_ai.output.messages") for span in exporter.get_finished_spans())
    )
    assert [json.loads(output)[0]["finish_reason"] for output in outputs] == ["length", "stop", "stop"]


def test_cache_writes_are_on_each_call_and_on_the_runs_above_it():
    otel, _, exporter = in_memory()
    codes = {"final(rlm_query('Count.'))": 3, "final(len(''))": 4}
    replies = [Completion(step(code), 9, 2, cache_write_tokens=count) for code, count in codes.items()]
    Agent(ScriptedModel(replies), on_event=otel).run("Go.")
    key = "gen_ai.usage.cache_creation.input_tokens"
    assert [span.attributes[key] for span in exporter.get_finished_spans() if key in span.attributes] == [
        3,
        4,
        4,
        7,
    ]


def test_a_long_run_keeps_all_its_span_events():
    with collecting() as collector:
        otel = OpenTelemetry(collector.url)
        span = otel._providers[0].get_tracer("test").start_span("run")
        for _ in range(200):
            span.add_event("rlm.requested")
        span.end()
        for provider in otel._providers:
            provider.shutdown()
    assert [len(span.events) for span in collector.spans] == [200]


def test_one_collectors_key_is_not_sent_to_another(monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=hush")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "https://collector.invalid/v1/traces")
    with (
        collecting() as collector,
        pytest.raises(InputError, match="OTEL_EXPORTER_OTLP_HEADERS is meant for"),
    ):
        OpenTelemetry(collector.url)


@pytest.mark.parametrize("content", [True, False])
def test_each_failed_attempt_has_a_span_with_its_cause(content):
    otel, _, exporter = in_memory(content=content)
    with Endpoint([Fault(503, MARKER, {"Retry-After": "0"}), Fault(404, MARKER)]) as endpoint:
        Agent(Model("openai/m", api_base=endpoint.url), on_event=otel).run("Go.")
    spans = exporter.get_finished_spans()
    assert [(span.name, span.attributes["error.type"], span.status.is_ok) for span in spans] == [
        ("chat m", "503", False),
        ("chat m", "404", False),
        ("invoke_agent rlm", "404", False),
    ]
    assert {MARKER in span.to_json() for span in spans} == {content}


def test_any_other_event_is_on_a_span_without_its_text_or_values():
    otel, _, exporter = in_memory()
    for event in (
        e.RunStarted(task=MARKER, settings={}),
        e.StepStarted(step=1, code=MARKER),
        e.Answered(step=1, value=4711, warnings=(MARKER,)),
        e.KernelRestored(cause=MARKER, variables={MARKER: MARKER}, undone=(1,)),
        e.Compacted(keep_from=3, recap=MARKER),
        e.RunFinished(status="failed", reason=MARKER),
    ):
        otel(event)
    lost, root = exporter.get_finished_spans()
    assert dict(lost.events[0].attributes) == {"rlm.step": 1, "rlm.warnings.count": 1}
    assert [lost.attributes["error.type"], root.attributes["error.type"]] == ["rolled_back", "failed"]
    assert (root.events[0].name, root.events[0].attributes["rlm.keep_from"]) == ("rlm.compacted", 3)
    assert MARKER not in lost.to_json() + root.to_json()


def test_knowledge_approvals_and_reviews_reach_the_spans(tmp_path):
    otel, _, exporter = in_memory()
    (memory := Memory(tmp_path / "memory.db")).add(f"{MARKER} invoices monthly")
    (tmp_path / "skills" / "vat").mkdir(parents=True)
    (tmp_path / "skills" / "vat" / "SKILL.md").write_text(f"---\nname: vat\ndescription: Tax.\n---\n{MARKER}")
    model = scripted(
        f"recall(['invoices']); discover(skills=['vat']); final(lookup('{MARKER}'))",
        f"final({{'verdict': 'ready', 'findings': '{MARKER}'}})",
    )
    options = {"memory": memory, "skills": tmp_path / "skills", "review": True, "on_request": lambda _: True}
    result = Agent(model, tools=[tool(lookup, approval=True)], on_event=otel, **options).run("Go.")
    assert result.status == "completed"
    spans = exporter.get_finished_spans()
    noted = {
        (event.name, *pair) for span in spans for event in span.events for pair in event.attributes.items()
    }
    assert noted >= {
        ("rlm.knowledge_loaded", "rlm.kind", "memory"),
        ("rlm.knowledge_loaded", "rlm.kind", "skill"),
        ("rlm.requested", "rlm.kind", "tool"),
        ("rlm.request_decided", "rlm.approved", True),
        ("rlm.reviewed", "rlm.verdict", "ready"),
    }
    assert "invoke_agent reviewer" in [span.name for span in spans]
    assert not any(MARKER in span.to_json() for span in spans)


def test_the_command_line_exports_and_a_refusing_collector_fails_nothing():
    with collecting(400) as collector, Endpoint([step("final('done')")]) as endpoint:
        done = rlm_cli(
            "run", "Go.", "--model", "openai/m", "--api-base", endpoint.url, "--otel", collector.url
        )
    assert (done.returncode, done.stdout) == (0, "done\n")
    assert tree(collector.spans) == [("invoke_agent rlm", ["chat m", "step 1"])]


def test_an_endpoint_must_be_a_url():
    with pytest.raises(InputError, match="is a URL"):
        OpenTelemetry("collector:4318")


def test_the_manuals_snippets_run(monkeypatch, capsys):
    manual.use_model(monkeypatch, manual.always("final(sum(amounts))"))
    with collecting() as collector:
        swaps = {"http://localhost:4318": collector.url}
        agent = manual.run(manual.snippets("docs/guides/telemetry.md"), swaps)["agent"]
        agent.run("Add up.", {"amounts": [1]})
        for provider in agent._settings.on_event._providers:
            provider.shutdown()
    assert capsys.readouterr().out.endswith("\n3.75\n")
    assert "invoke_agent rlm" in [span.name for span in collector.spans]


def test_a_tool_that_raises_is_known_by_its_exception():
    def rate(code: str) -> float:
        raise KeyError(MARKER)

    otel, _, exporter = in_memory()
    Agent(scripted("rate('EUR')", "final(1)"), tools=[rate], on_event=otel).run("Go.")
    (span,) = [one for one in exporter.get_finished_spans() if one.name == "execute_tool rate"]
    assert span.attributes["error.type"] == "KeyError" and MARKER not in span.to_json()
