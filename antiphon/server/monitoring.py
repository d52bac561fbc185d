"""Metrics, spans and log lines, read from each call's events. None of them holds a word that was said."""

import asyncio
import logging
from typing import TYPE_CHECKING

import prometheus_client as prometheus
from fastapi import APIRouter
from starlette.responses import Response

from antiphon import events
from antiphon.logs import current_call
from antiphon.pipeline.call import Call
from antiphon.records.store import Records
from antiphon.settings import Settings

if TYPE_CHECKING:
    from antiphon.server.spans import Spans

log = logging.getLogger(__name__)

SECONDS = (0.01, 0.025, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10)


class Monitor:
    def __init__(self, settings: Settings, records: Records) -> None:
        self._registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=self._registry)

        def gauge(name: str, text: str) -> prometheus.Gauge:
            return prometheus.Gauge(f"antiphon_{name}", text, registry=self._registry)

        def counter(name: str, text: str, *labels: str) -> prometheus.Counter:
            return prometheus.Counter(f"antiphon_{name}", text, labels, registry=self._registry)

        def histogram(name: str, text: str, *labels: str) -> prometheus.Histogram:
            return prometheus.Histogram(
                f"antiphon_{name}_seconds", text, labels, registry=self._registry, buckets=SECONDS
            )

        self._live = gauge("live_calls", "Calls going on at this worker")
        self._calls = counter("calls", "Calls that have ended", "transport", "reason")
        self._gaps = histogram("gap", "From the caller's last sound to the agent's first")
        self._stages = histogram("stage", "Each stage's share of a gap", "stage")
        self._tools = counter("tool_calls", "Tool calls that have ended", "status")
        self._failures = counter("failures", "Things that went wrong in a call")
        self._used = counter("usage", "What ended calls have used", "model", "unit")
        self._cost = counter("cost", "What ended calls have cost, by the prices given", "model")
        gauge("tasks", "Tasks on the event loop").set_function(lambda: len(asyncio.all_tasks()))
        gauge("records_failing", "1 while records cannot be written").set_function(
            lambda: records.writer.failing
        )
        gauge("records_lost", "Rows that were never written").set_function(lambda: records.writer.lost)
        self._endpoint = settings.otlp_endpoint
        self._spans: Spans | None = None

    def __enter__(self) -> None:
        if self._endpoint:
            from antiphon.server import spans

            self._spans = spans.Spans(str(self._endpoint))

    def __exit__(self, *_: object) -> None:
        if self._spans:
            self._spans.close()

    def routes(self) -> APIRouter:
        router = APIRouter()

        @router.get("/metrics")
        async def metrics() -> Response:
            text = prometheus.generate_latest(self._registry)
            return Response(text, media_type=prometheus.CONTENT_TYPE_PLAIN_0_0_4)

        return router

    def follow(self, call: Call) -> None:
        """Call it in the call's own task, so that all that the call starts logs with its id."""
        current_call.set(call.id)
        self._live.inc()
        _tell(call, "Call began", transport=call.transport)
        call.subscribe(lambda event: self._read(call, event))
        if self._spans:
            self._spans.follow(call)

    def _read(self, call: Call, event: events.Event) -> None:
        match event:
            case events.TurnTraced(_, turn, gap_ms, spans):
                self._gaps.observe(gap_ms / 1000)
                for name in {span.name for span in spans}:
                    ms = sum(span.end_ms - span.start_ms for span in spans if span.name == name)
                    self._stages.labels(name).observe(ms / 1000)
                _tell(call, "Turn answered", turn=turn, gap_ms=gap_ms)
            case events.TaskChanged(_, _, tool, status) if status not in ("awaiting_consent", "running"):
                self._tools.labels(status).inc()
                _tell(call, "Tool ended", tool=tool, status=status)
            case events.Failed():
                self._failures.inc()
            case events.CallSummed(_, usage):
                for model, used in usage.items():
                    for unit, amount in used.amounts.items():
                        if amount:
                            self._used.labels(model, unit).inc(amount)
                    if used.cost:
                        self._cost.labels(model).inc(used.cost)
            case events.CallEnded(at, reason):
                self._live.dec()
                self._calls.labels(call.transport, reason).inc()
                _tell(call, "Call ended", reason=reason, seconds=round(at, 1))


def _tell(call: Call, what: str, **fields: object) -> None:
    details = ", ".join(f"{name} {value}" for name, value in fields.items())
    log.info("%s: %s", what, details, extra={"call_id": call.id, "fields": fields})
