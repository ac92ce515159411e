"""Metrics of model calls, tool calls and runs."""

from opentelemetry import metrics

from rlm import events as e
from rlm.telemetry import attributes

_TOKEN_BUCKETS = [4**power for power in range(14)]
_SECOND_BUCKETS = [0.01 * 2**power for power in range(14)]
"""The bounds of the histograms, as the conventions advise them."""


class Meters:
    def __init__(self, provider: metrics.MeterProvider | None) -> None:
        meter = metrics.get_meter("rlm-jupyter", meter_provider=provider)
        self._tokens = meter.create_histogram(
            "gen_ai.client.token.usage", "{token}", explicit_bucket_boundaries_advisory=_TOKEN_BUCKETS
        )
        self._seconds = meter.create_histogram(
            "gen_ai.client.operation.duration", "s", explicit_bucket_boundaries_advisory=_SECOND_BUCKETS
        )
        self._cached = meter.create_counter("rlm.cached_tokens", "{token}", "Input tokens read from a cache")
        self._dollars = meter.create_counter("rlm.cost", "{USD}", "Of the calls whose price is known")
        self._runs = meter.create_counter("rlm.runs", "{run}", "Runs that ended, by status")

    def record(self, event: e.Event) -> None:
        match event:
            case e.ModelCalled() | e.ModelFailed():  # Not ChildSpent, which repeats it in each session above.
                about = attributes.of_model(event)
                failure = {"error.type": event.error_type} if isinstance(event, e.ModelFailed) else {}
                self._seconds.record(event.seconds, about | failure)
                if failure and not event.input_tokens:
                    return
                self._tokens.record(event.input_tokens, {**about, "gen_ai.token.type": "input"})
                self._tokens.record(event.output_tokens, {**about, "gen_ai.token.type": "output"})
                self._cached.add(event.cached_tokens, about)
                if event.dollars is not None:
                    self._dollars.add(event.dollars, about)
            case e.ToolCalled():
                about = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": event.name}
                failure = {"error.type": event.error_type or "tool_error"} if event.error else {}
                self._seconds.record(event.seconds, about | failure)
            case e.RunFinished():
                self._runs.add(1, {"rlm.status": event.status})
