"""A Celery app under its OpenTelemetry instrumentation, with a worker: python celery_app.py SERVICE links|children"""

import json
import sys

from celery import Celery
from celery.contrib.testing.worker import start_worker
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.celery import CeleryInstrumentor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

service, mode = sys.argv[1:]
provider = TracerProvider(resource=Resource({"service.name": service}))
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))  # a request for each span, children first
trace.set_tracer_provider(provider)
CeleryInstrumentor().instrument(use_span_links=mode == "links")
tracer = trace.get_tracer("shop")

app = Celery(broker="memory://", backend="cache+memory://")
app.conf.broker_transport_options = {"polling_interval": 0.02}


@app.task(bind=True, name="shop.charge", autoretry_for=[TimeoutError], max_retries=2, default_retry_delay=0)
def charge(self, failures):
    with tracer.start_as_current_span("call the bank"):
        if self.request.retries < failures:
            raise TimeoutError("the bank is slow")


with start_worker(app, perform_ping_check=False, loglevel="CRITICAL"):
    with tracer.start_as_current_span("POST /checkout"):
        recovers = charge.delay(1)
    fails = charge.delay(9)
    for result in (recovers, fails):
        result.get(timeout=30, propagate=False, interval=0.02)
print(json.dumps([recovers.id, fails.id]))
