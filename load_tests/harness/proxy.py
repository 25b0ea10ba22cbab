"""A network between some clients and brokers on loopback, which can be cut or slowed."""

import math
import socket
import struct
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Self

from confluent_kafka.admin import AdminClient

END_TRANSACTION, SASL_HANDSHAKE, SASL_AUTHENTICATE = 26, 17, 36
METADATA, FIND_COORDINATOR = 3, 10  # the replies that name brokers
PIECE_BYTES = 1 << 16


class Proxy:
    """It puts its own ports into the brokers' replies, so its clients never find a way round it. It cannot do TLS."""

    def __init__(self, servers: str, **login: str) -> None:
        admin = AdminClient({**login, "bootstrap.servers": servers, "log_level": 0})
        brokers = [(broker.host, broker.port) for broker in admin.list_topics(timeout=60).brokers.values()]
        self._listeners = {broker: socket.create_server(("127.0.0.1", 0)) for broker in brokers}
        self._ports = {broker: listener.getsockname()[1] for broker, listener in self._listeners.items()}
        self.servers = ",".join(f"127.0.0.1:{port}" for port in self._ports.values())
        self._sockets: set[socket.socket] = set()
        self.restore()
        for broker in brokers:
            _start(self._accept, broker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.restore()
        for listener in self._listeners.values():
            _close(listener)
        self.reset()

    def restore(self) -> None:
        self.is_refusing = False  # it closes each new connection at once
        self.is_silent = False  # connections stay open, and what is sent arrives only afterwards
        self.delay_seconds, self.bytes_per_second = 0.0, math.inf  # of each connection, each way
        self.cuts_reply: Callable[[int], bool] = lambda api: False  # after the broker has done what was asked

    def reset(self) -> None:
        """Closes every connection, as a load balancer does to idle ones."""
        for connection in list(self._sockets):
            _close(connection)

    def _accept(self, broker: tuple[str, int]) -> None:
        with suppress(OSError):
            while True:
                _start(self._connect, self._listeners[broker].accept()[0], broker)

    def _connect(self, client: socket.socket, broker: tuple[str, int]) -> None:
        with suppress(OSError), client, socket.create_connection(broker) as server:
            if self.is_refusing:
                return
            apis: dict[bytes, int] = {}  # by correlation id
            self._sockets |= {client, server}
            requests = _start(self._carry, _requests(client, apis), server)
            self._carry(self._replies(server, apis), client)
            requests.join()
            self._sockets -= {client, server}

    def _replies(self, server: socket.socket, apis: dict[bytes, int]) -> Iterator[bytes]:
        for frame in _frames(server):
            api = apis.pop(frame[4:8], -1)
            if self.cuts_reply(api):
                return
            for (host, port), own in self._ports.items() if api in (METADATA, FIND_COORDINATOR) else ():
                frame = frame.replace(host.encode() + port.to_bytes(4), host.encode() + own.to_bytes(4))
            yield frame

    def _carry(self, frames: Iterator[bytes], to: socket.socket) -> None:
        with suppress(OSError):
            to.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for frame in frames:
                time.sleep(self.delay_seconds)
                for start in range(0, len(frame), PIECE_BYTES):
                    piece = frame[start : start + PIECE_BYTES]
                    time.sleep(len(piece) / self.bytes_per_second)
                    while self.is_silent:
                        time.sleep(0.05)
                    to.sendall(piece)
        _close(to)


def _requests(client: socket.socket, apis: dict[bytes, int]) -> Iterator[bytes]:
    for frame in _frames(client):
        api, correlation = struct.unpack_from(">h2x4s", frame, 4)
        apis[correlation] = api
        yield frame


def _frames(source: socket.socket) -> Iterator[bytes]:
    with source.makefile("rb") as stream:
        while size := stream.read(4):
            if len(body := stream.read(int.from_bytes(size))) < max(1, int.from_bytes(size)):
                return
            yield size + body


def _start(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _close(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
