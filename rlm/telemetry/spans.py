"""A run as a tree of spans.

invoke_agent
├── chat                      the actor, and summaries between steps
└── step N
    ├── execute_tool NAME
    ├── chat                  sub-calls
    └── invoke_agent          a child, with a tree of its own
"""

from dataclasses import dataclass, field

from opentelemetry import trace
from opentelemetry.trace import Span, SpanKind, StatusCode

from rlm import events as e
from rlm.telemetry import attributes
from rlm.telemetry.attributes import Attributes

_BOOKKEEPING = (e.Committed, e.Progress, e.HostCalled, e.ModelActive)
"""The events that are too many, or told better by another event, to be worth a place on a span."""


@dataclass
class _OpenRun:
    span: Span
    step: Span | None = None
    spent: list[e.Spending] = field(default_factory=list)
    answer: e.Answered | None = None

    @property
    def innermost(self) -> Span:
        return self.step or self.span


class Spans:
    """Turns events into spans.

    Sessions on several threads may share one: each touches only its own entries.
    """

    def __init__(self, provider: trace.TracerProvider | None, *, content: bool) -> None:
        self._tracer, self._content = trace.get_tracer("rlm-jupyter", tracer_provider=provider), content
        self._runs: dict[str, _OpenRun] = {}
        self._children: dict[str, tuple[Span, str]] = {}
        """Where each child was started, and its role."""

    def record(self, event: e.Event) -> None:
        if isinstance(event, e.RunStarted | e.RunResumed):
            self._runs[event.session_id] = _OpenRun(self._invoke_agent(event))
        elif run := self._runs.get(event.session_id):
            self._record_in(run, event)

    def _record_in(self, run: _OpenRun, event: e.Event) -> None:
        if isinstance(event, e.Spending):
            run.spent.append(event)
        match event:
            case e.ModelCalled() | e.ModelFailed():
                self._chat(run, event)
            case e.ToolCalled():
                self._execute_tool(run, event)
            case e.StepStarted():
                self._begin_step(run, event)
            case e.StepFinished():
                self._end_step(run, event)
            case e.ChildStarted():
                self._children[event.child] = run.innermost, event.role
            case e.ChildFinished():
                self._children.pop(event.child, None)
            case e.RunFinished():
                self._end_run(self._runs.pop(event.session_id), event)
            case _ if not isinstance(event, (e.ChildSpent, *_BOOKKEEPING)):
                self._note(run, event)

    def _note(self, run: _OpenRun, event: e.Event) -> None:
        about = attributes.of_event(event, content=self._content)
        run.innermost.add_event(f"rlm.{event.type}", about, _nanoseconds(event.time))
        if isinstance(event, e.Answered):
            run.answer = event
        elif isinstance(event, e.KernelRestored):
            self._end_step(run, event)

    def _invoke_agent(self, event: e.RunStarted | e.RunResumed) -> Span:
        parent, name = self._children.get(event.session_id, (None, "rlm"))
        about: Attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": name,
            "gen_ai.conversation.id": event.session_id,
            "rlm.run": event.run,
            "rlm.resumed": isinstance(event, e.RunResumed),
        }
        if self._content and isinstance(event, e.RunStarted):
            about["gen_ai.input.messages"] = attributes.input_messages(event.task)
        return self._start(f"invoke_agent {name}", parent, about, event.time)

    def _end_run(self, run: _OpenRun, event: e.RunFinished) -> None:
        self._end_step(run, event)
        run.span.set_attributes({**attributes.of_usage(run.spent), "rlm.status": event.status})
        if self._content and event.reason:
            run.span.set_attribute("rlm.reason", attributes.text(event.reason))
        if self._content and event.answer and run.answer:
            answer = attributes.output_messages(attributes.decoded(run.answer.value), "stop")
            run.span.set_attribute("gen_ai.output.messages", answer)
        cause = run.spent[-1] if run.spent and event.status == "failed" else None
        error = (
            cause.error_type if isinstance(cause, e.ModelFailed) and cause.role == "actor" else event.status
        )
        self._end(run.span, event, error if event.status in ("failed", "halted") else None, event.reason)

    def _begin_step(self, run: _OpenRun, event: e.StepStarted) -> None:
        self._end_step(run, event)
        code = {"rlm.code": attributes.text(event.code)} if self._content else {}
        run.step = self._start(f"step {event.step}", run.span, {"rlm.step": event.step, **code}, event.time)

    def _end_step(self, run: _OpenRun, event: e.Event) -> None:
        """Ends a step's span. Any event but `StepFinished` means that the step was lost."""
        if run.step is None:
            return
        step, run.step = run.step, None
        report = event.report if isinstance(event, e.StepFinished) else None
        status = report.status if report else "rolled_back"
        if report and self._content:
            shown = filter(None, (report.output, report.value, report.error))
            step.set_attribute("rlm.output", attributes.text("\n".join(shown)))
        step.set_attribute("rlm.status", status)
        error, message = (report.error_type or status, report.error or "") if report else (status, "")
        self._end(step, event, None if status in ("ok", "stopped") else error, message)

    def _chat(self, run: _OpenRun, call: e.ModelCalled | e.ModelFailed) -> None:
        about = attributes.of_model(call) | attributes.of_usage([call])
        about["gen_ai.conversation.id"] = call.session_id
        failure = (call.error_type, call.error) if isinstance(call, e.ModelFailed) else ()
        if isinstance(call, e.ModelCalled):
            reason = "length" if call.cut else "stop"
            about["gen_ai.response.finish_reasons"] = [reason]
            if self._content:
                about["gen_ai.output.messages"] = attributes.output_messages(call.text, reason)
        name = f"chat {about['gen_ai.request.model']}"
        span = self._start(name, run.innermost, about, call.time - call.seconds, SpanKind.CLIENT)
        self._end(span, call, *failure)
        if call.role == "actor":
            for key in ("gen_ai.provider.name", "gen_ai.request.model"):
                run.span.set_attribute(key, about[key])

    def _execute_tool(self, run: _OpenRun, call: e.ToolCalled) -> None:
        about: Attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call.name,
            "gen_ai.tool.type": "function",
            "rlm.effect": call.effect,
        }
        if self._content:
            about["gen_ai.tool.call.arguments"] = attributes.decoded(call.arguments)
            about["gen_ai.tool.call.result"] = attributes.text(call.error or attributes.decoded(call.result))
        span = self._start(f"execute_tool {call.name}", run.innermost, about, call.time - call.seconds)
        self._end(span, call, call.error and (call.error_type or "tool_error"), call.error or "")

    def _start(
        self,
        name: str,
        parent: Span | None,
        about: Attributes,
        time: float,
        kind: SpanKind = SpanKind.INTERNAL,
    ) -> Span:
        """Starts a span. Without a parent, it goes under the span in which the caller started the run."""
        context = trace.set_span_in_context(parent) if parent else None
        return self._tracer.start_span(name, context, kind, about, start_time=_nanoseconds(time))

    def _end(self, span: Span, event: e.Event, error: str | None = None, message: str = "") -> None:
        if error:
            span.set_attribute("error.type", error)
            span.set_status(StatusCode.ERROR, attributes.text(message) if self._content and message else None)
        span.end(_nanoseconds(event.time))


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
