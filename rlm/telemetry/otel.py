"""The OpenTelemetry listener."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from contextfields.extras import require_extra
from rlm.errors import InputError
from rlm.events import Event
from rlm.models.secrets import origin

if TYPE_CHECKING:
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

_EXPORT_SECONDS = 5
"""The time limit of an export. A collector that is down holds up the program's exit for about this long."""


class OpenTelemetry:
    """Turns events into spans and metrics, by the GenAI conventions.

    Args:
        endpoint: An OTLP/HTTP collector, such as http://localhost:4318. Without one, the providers
            below are used, or else the process's global ones.
        content: Also record tasks, code, replies, outputs, and tools' arguments and results.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        *,
        content: bool = False,
        tracer_provider: TracerProvider | None = None,
        meter_provider: MeterProvider | None = None,
    ) -> None:
        require_extra("otel", "OpenTelemetry", "opentelemetry.trace")
        from rlm.telemetry.meters import Meters
        from rlm.telemetry.spans import Spans

        if endpoint is not None:
            if tracer_provider or meter_provider:
                raise InputError("Give OpenTelemetry an endpoint or providers of your own, not both.")
            tracer_provider, meter_provider = _exporting_to(endpoint)
        self._providers = tracer_provider, meter_provider
        self._spans, self._meters = Spans(tracer_provider, content=content), Meters(meter_provider)

    def __call__(self, event: Event) -> None:
        try:
            self._spans.record(event)
        finally:
            self._meters.record(event)

    def flush(self) -> None:
        """Export what is waiting. That also happens every few seconds, and at exit."""
        from opentelemetry import metrics, trace

        tracing, metering = self._providers
        for provider in (tracing or trace.get_tracer_provider(), metering or metrics.get_meter_provider()):
            if force_flush := getattr(provider, "force_flush", None):  # Only an SDK's provider has it.
                force_flush()


def _check_headers(endpoint: str) -> None:
    """Keeps the environment's headers from another collector.

    The exporters send the environment's headers, which hold a collector's key, to any address.
    """
    for signal in ("TRACES", "METRICS"):
        headers, address = _variable_for(signal, "HEADERS"), _variable_for(signal, "ENDPOINT")
        if headers and address and origin(os.environ[address])[1] != origin(endpoint)[1]:
            raise InputError(
                f"{headers} is meant for the collector in {address}, and would be sent to another host. "
                "Give that collector's address, or unset one of the two variables."
            )


def _variable_for(signal: str, setting: str) -> str | None:
    names = (f"OTEL_EXPORTER_OTLP_{signal}_{setting}", f"OTEL_EXPORTER_OTLP_{setting}")
    return next(filter(os.environ.get, names), None)


def _exporting_to(endpoint: str) -> tuple[TracerProvider, MeterProvider]:
    if not (isinstance(endpoint, str) and endpoint.startswith(("http://", "https://"))):
        raise InputError("An OTLP endpoint is a URL, such as http://localhost:4318.")
    _check_headers(endpoint)
    require_extra(
        "otel", "Exporting over OTLP", "opentelemetry.sdk", "opentelemetry.exporter.otlp.proto.http"
    )
    from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk import metrics, trace
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
    from opentelemetry.sdk.resources import SERVICE_NAME, Resource
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    base, resource = endpoint.rstrip("/").removesuffix("/v1/traces"), Resource.create()
    if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
        resource = resource.merge(Resource({SERVICE_NAME: "rlm"}))
    # By default a span keeps only its last 128 events, and a long run's approvals would be lost.
    most_events = None if "OTEL_SPAN_EVENT_COUNT_LIMIT" in os.environ else trace.SpanLimits.UNSET
    tracing = trace.TracerProvider(resource=resource, span_limits=trace.SpanLimits(max_events=most_events))
    spans = OTLPSpanExporter(f"{base}/v1/traces", timeout=_EXPORT_SECONDS)
    # The default queue of 2,048 would drop part of one large llm_map.
    tracing.add_span_processor(BatchSpanProcessor(spans, max_queue_size=32_768))
    reader = PeriodicExportingMetricReader(OTLPMetricExporter(f"{base}/v1/metrics", timeout=_EXPORT_SECONDS))
    return tracing, metrics.MeterProvider([reader], resource)
