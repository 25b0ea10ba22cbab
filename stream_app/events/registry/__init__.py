"""Avro, Protobuf and JSON Schema records, read with their schemas from a Schema Registry. It needs an extra."""

from collections.abc import Callable

import orjson

from stream_app.errors import SettingsError
from stream_app.events.decoding.parsing import Parser
from stream_app.settings.topology import Topology


def parsers(topology: Topology, role: str = "instances") -> Callable[[], Parser]:
    """Call the result for each run of records that has been fetched."""
    if not topology.registry:
        return lambda: orjson.loads
    try:
        import grpc_tools  # noqa: F401  (it runs in a process of its own)

        from stream_app.events.registry.records import RecordReader
    except ImportError as error:
        raise SettingsError(
            f"registry.* needs Reprise's extra `registry` ({error}). In its folder: pip install '.[registry]'"
        ) from None
    return RecordReader(topology, topology.topics.named(role)).parser
