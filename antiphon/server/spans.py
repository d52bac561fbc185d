"""OpenTelemetry: a span for each call, and under it one for each turn, stage and tool call."""

import time
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from antiphon import events
from antiphon.pipeline.call import Call

EXPORT_TIMEOUT = 3  # also how long a dead collector can delay the server's exit


class Spans:
    def __init__(self, endpoint: str) -> None:
        traces = endpoint.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
        resource = Resource.create({"service.name": "antiphon"}).merge(OTELResourceDetector().detect())
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(
            BatchSpanProcessor(OTLPSpanExporter(traces, timeout=EXPORT_TIMEOUT))
        )
        self._tracer = self._provider.get_tracer("antiphon")

    def close(self) -> None:
        self._provider.shutdown()

    def follow(self, call: Call) -> None:
        began = time.time_ns() - round(call.clock() * 1e9)

        def ns(at: float) -> int:
            return began + round(at * 1e9)

        def start(name: str, parent: trace.Span | None, at: float, **facts: Any) -> trace.Span:
            context = trace.set_span_in_context(parent) if parent else Context()
            attributes = {f"antiphon.{name}": value for name, value in {"call_id": call.id, **facts}.items()}
            return self._tracer.start_span(name, context, attributes=attributes, start_time=ns(at))

        root = start("call", None, 0, transport=call.transport)
        tools: dict[str, trace.Span] = {}

        def read(event: events.Event) -> None:
            match event:
                case events.TurnTraced(at, number, gap_ms, spans):
                    last_sound = at - gap_ms / 1000
                    turn = start("turn", root, last_sound, turn=number, draft_hit=event.draft_hit)
                    for span in spans:
                        since, until = (last_sound + ms / 1000 for ms in (span.start_ms, span.end_ms))
                        start(span.name, turn, since, speculative=span.speculative).end(ns(until))
                    turn.end(ns(at))
                case events.TaskChanged(at, task, tool, "running") if task not in tools:
                    tools[task] = start("tool", root, at, tool=tool)
                case events.TaskChanged(at, task, _, status) if task in tools and status != "running":
                    _end(tools.pop(task), ns(at), "status", status)
                case events.Failed(at):
                    root.add_event("failed", timestamp=ns(at))
                case events.CallSummed(at, usage):
                    for model, used in usage.items():
                        cost = {} if used.cost is None else {"cost": used.cost}
                        start("usage", root, at, model=model, **used.amounts, **cost).end(ns(at))
                case events.CallEnded(at, reason):
                    _end(root, ns(at), "end_reason", reason)

        call.subscribe(read)


def _end(span: trace.Span, time_ns: int, fact: str, outcome: str) -> None:
    span.set_attribute(f"antiphon.{fact}", outcome)
    if outcome in ("failed", "error", "upstream_failed"):
        span.set_status(trace.StatusCode.ERROR)
    span.end(time_ns)
