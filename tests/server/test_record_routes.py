"""The routes, the page and monitoring, on a server in this process."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from app_server import KEY, app_server
from fake_worker import parts
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families
from record_support import data_of, record_of, typist

MARKUP = "<img src=x onerror=alert(1)> <b>hello</b>"


async def hold_a_call(server, *turns):
    async with typist(server.url) as caller:
        for text, answer in turns:
            await caller.ask(text, answer)
    return await record_of(server.http, caller.id, lambda record: record["status"] == "ended")


async def test_calls_are_listed_in_pages_and_deleted(database):
    async with app_server(api_key=KEY, **database) as server:
        http, ids = server.http, [(await hold_a_call(server))["id"] for _ in range(3)]
        first = (await http.get("/v1/calls?limit=2")).json()
        rest = (await http.get("/v1/calls", params={"before": first["data"][-1]["id"]})).json()
        assert [call["id"] for call in first["data"] + rest["data"]] == ids[::-1]
        assert (first["has_more"], rest["has_more"]) == (True, False)
        assert (await http.get(f"/v1/calls/{ids[0]}/audio")).status_code == 404
        assert (await http.delete(f"/v1/calls/{ids[0]}")).json() == {"id": ids[0], "deleted": True}
        for path in (ids[0], "%00", "%00/audio", "%27%3B--"):
            assert (await http.get(f"/v1/calls/{path}")).status_code == 404
        assert (await http.delete(f"/v1/calls/{ids[0]}")).status_code == 404
        assert (await http.get("/v1/calls?limit=0")).status_code == 400
        for path in ("/v1/calls", f"/v1/calls/{ids[1]}", f"/v1/calls/{ids[1]}/audio", "/metrics"):
            assert (await http.get(path, headers={"Authorization": ""})).status_code == 401


@contextmanager
def collector():
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            assert self.path == "/v1/traces"
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", bodies
        server.shutdown()


async def test_spans_and_metrics_tell_the_stages_and_no_words():
    with collector() as (endpoint, bodies):
        async with app_server(*parts(), api_key=KEY, otlp_endpoint=endpoint) as server:
            record = await hold_a_call(server, ("Check Quillfeather, code 493817.", "didn't work"))
            metrics = (await server.http.get("/metrics")).text
    everything = b"".join(bodies)
    assert b"Quillfeather" not in everything and b"493817" not in everything and "Quillfeather" not in metrics
    [trace] = data_of(record, "trace")

    resources = ExportTraceServiceRequest.FromString(everything).resource_spans
    spans = {span.name: span for resource in resources for span in resource.scope_spans[0].spans}
    call, turn, tool = spans["call"], spans["turn"], spans["tool"]
    assert call.attributes[0].value.string_value == record["id"]
    assert turn.parent_span_id == tool.parent_span_id == call.span_id
    assert tool.status.code == tool.status.STATUS_CODE_ERROR
    assert (turn.end_time_unix_nano - turn.start_time_unix_nano) / 1e6 == pytest.approx(trace["gap_ms"])

    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(metrics)
        for sample in family.samples
    }
    assert trace["spans"]
    for stage in trace["spans"]:
        assert spans[stage["name"]].parent_span_id == turn.span_id
        seconds = (stage["end_ms"] - stage["start_ms"]) / 1000
        assert samples["antiphon_stage_seconds_sum", stage["name"]] == seconds
    assert samples["antiphon_gap_seconds_count",] == samples["antiphon_tool_calls_total", "failed"] == 1
    assert samples["antiphon_live_calls",] == 0
