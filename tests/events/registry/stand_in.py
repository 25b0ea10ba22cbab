"""The part of the Schema Registry's REST interface that confluent-kafka's serializers and Reprise use."""

import base64
import json
import re
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.serialization import MessageField, SerializationContext

from load_tests.harness.brokers import free_port

USER, PASSWORD = "reader", "registry-s3cret"
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


def value_of(topic):
    return SerializationContext(topic, MessageField.VALUE)


class StandInRegistry:
    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = {"url": self.url, "basic.auth.user.info": f"{USER}:{PASSWORD}"}
        self.overrides = [f"registry.{key}={value}" for key, value in self.settings.items()]
        self.schemas, self.requests = [], []
        self.failure = None  # a status and a body, for every request

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), _Handler)
        self._server.registry = self
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def client(self):
        return SchemaRegistryClient(self.settings)

    def answer(self, path, query, posted):
        if match := re.fullmatch(r"/subjects/([^/]+)(/versions)?", path):
            subject = unquote(match[1])
            known = [it for it in self.schemas if it["subject"] == subject]
            found = [it for it in known if it["schema"] == posted["schema"]]
            if not found and match[2]:
                found = [{**posted, "subject": subject, "version": len(known) + 1, "id": len(self.schemas) + 1}]
                found[0]["guid"] = str(uuid.uuid4())
                self.schemas += found
        elif match := re.fullmatch(r"/subjects/([^/]+)/versions/(\d+)", path):
            found = [it for it in self.schemas if (it["subject"], it["version"]) == (unquote(match[1]), int(match[2]))]
        elif match := re.fullmatch(r"/schemas/(id|guid)s/(.+)", path):
            found = [it for it in self.schemas if str(it[match[1]]) == match[2]]
        elif path == "/subjects":
            return 200, sorted({it["subject"] for it in self.schemas})
        else:
            return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}
        if not found:
            return 404, {"error_code": 40403, "message": "Schema not found"}
        if not posted and found[0].get("schemaType") == "PROTOBUF" and query.get("format") != ["serialized"]:
            return 200, {**found[0], "schema": 'syntax = "proto3"; // a registry gives the source by default'}
        return 200, found[0]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, address = self.server.registry, urlsplit(self.path)
        posted = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        registry.requests.append(address.path)
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode():
            status, body = 401, {"error_code": 401, "message": "Unauthorized"}
        else:
            status, body = registry.failure or registry.answer(address.path, parse_qs(address.query), posted)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
