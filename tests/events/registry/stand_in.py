"""The part of the Schema Registry's REST interface that confluent-kafka's serializers and Reprise use.

It has Confluent's contexts, and Karapace's ways: it hides what a user may not read, and its descriptors are of no use.
"""

import base64
import json
import re
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.descriptor_pb2 import FileDescriptorProto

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
        self.hidden = set()  # subjects that the user may not read
        self.has_guids = True
        self.sources = {}  # by file name, the text that a registry makes of a Protobuf serializer's descriptor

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
        visible = [it for it in self.schemas if it["subject"] not in self.hidden]
        if match := re.fullmatch(r"/subjects/([^/]+)(/versions)?", path):
            subject = unquote(match[1])
            known = [it for it in self.schemas if it["subject"] == subject]
            found = [it for it in known if it["schema"] == posted["schema"]]
            if not found and match[2]:
                id_ = sum(_context(it["subject"]) == _context(subject) for it in self.schemas) + 1
                found = [
                    {**posted, "subject": subject, "version": len(known) + 1, "id": id_, "guid": str(uuid.uuid4())}
                ]
                self.schemas += found
        elif match := re.fullmatch(r"/subjects/([^/]+)/versions/(\d+)", path):
            found = [it for it in visible if (it["subject"], it["version"]) == (unquote(match[1]), int(match[2]))]
            if not found:
                return 404, {"error_code": 40401, "message": "Subject not found."}
        elif match := re.fullmatch(r"/schemas/ids/(\d+)(/versions)?", path):
            found = [it for it in visible if it["id"] == int(match[1])]
            if subject := query.get("subject", [""])[0]:
                found = [it for it in found if it["subject"] == _context(it["subject"]) + subject]
            else:
                found = [it for it in found if not _context(it["subject"])]
            if found and match[2]:
                return 200, [{"subject": it["subject"], "version": it["version"]} for it in found]
        elif self.has_guids and (match := re.fullmatch(r"/schemas/guids/(.+)", path)):
            found = [it for it in visible if it["guid"] == match[1]]
        elif path == "/subjects":
            return 200, sorted({it["subject"] for it in visible})
        else:
            return 404, {"error_code": 404, "message": "Not Found"}
        if not found:
            return 404, {"error_code": 40403, "message": "Schema not found"}
        if not posted and found[0].get("schemaType") == "PROTOBUF":
            if "format" in query:
                return 500, {"error_code": 500, "message": "Internal Server Error"}
            with suppress(Exception):
                name = FileDescriptorProto.FromString(base64.b64decode(found[0]["schema"])).name
                return 200, {**found[0], "schema": self.sources[name]}
        return 200, found[0]


def _context(subject):
    return re.match(r"(:\.[^:]*:)?", subject)[0]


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
