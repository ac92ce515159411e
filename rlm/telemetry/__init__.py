"""Listeners that export a run's events. Pass one to `Agent(on_event=)`.

`OpenTelemetry` imports its library only when one is made.
"""

from rlm.telemetry.json_lines import JsonLines
from rlm.telemetry.otel import OpenTelemetry

__all__ = ["JsonLines", "OpenTelemetry"]
