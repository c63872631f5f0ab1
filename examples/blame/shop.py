"""Trace six checkouts with the OpenTelemetry SDK, and save them as OTLP JSON, a request a line.

pip install opentelemetry-sdk opentelemetry-exporter-otlp-proto-common
python shop.py shop.otlp.jsonl
"""

import base64
import json
import sys
import time

from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import set_span_in_context

# How many milliseconds stock, payment and mail take for each checkout.
CHECKOUTS = [
    (15, 60, 20),
    (20, 310, 20),
    (15, 50, 150),
    (170, 70, 160),
    (110, 190, 20),
    (9, 40, 20),
]

exporter = InMemorySpanExporter()


def tracer(service):
    provider = TracerProvider(resource=Resource({"service.name": service}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider.get_tracer("shop")


def work(service, name, milliseconds, context):
    with service.start_as_current_span(name, context):
        time.sleep(milliseconds / 1000)


def with_hex_ids(record):
    """OTLP JSON departs from protobuf's JSON here: ids are in hex, not in base64."""
    ids = record.keys() & {"traceId", "spanId", "parentSpanId"}
    return record | {name: base64.b64decode(record[name]).hex() for name in ids}


gateway, stock, payment, mail = map(tracer, ["gateway", "stock", "payment", "mail"])
with open(sys.argv[1], "w") as out:
    for reserve, charge, receipt in CHECKOUTS:
        with gateway.start_as_current_span("checkout") as span:
            context = set_span_in_context(span)
            work(stock, "reserve", reserve, context)
            work(payment, "charge", charge, context)
        work(mail, "receipt", receipt, context)
        request = encode_spans(exporter.get_finished_spans())
        text = json.dumps(MessageToDict(request, use_integers_for_enums=True))
        print(json.dumps(json.loads(text, object_hook=with_hex_ids)), file=out)
        exporter.clear()
