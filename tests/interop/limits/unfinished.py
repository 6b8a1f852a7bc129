"""Requests whose bodies a test sends when it chooses."""

import select
import socket
from collections.abc import Sequence
from http.client import HTTPResponse
from typing import Self
from urllib.parse import urlsplit

from harness.api import Api
from harness.waiting import PATIENCE_SECONDS
from harness.web import Response


class Unfinished:
    """A POST under /api/v1/tables whose head has been sent."""

    def __init__(self, api: Api, path: str, length: int | None) -> None:
        """Without a length, the body must be sent in chunks."""
        address = urlsplit(api.url)
        self._socket = socket.create_connection((address.hostname, address.port), 5 * PATIENCE_SECONDS)
        framing = "Transfer-Encoding: chunked" if length is None else f"Content-Length: {length}"
        head = f"POST /api/v1/tables/{path} HTTP/1.1\r\nHost: {address.netloc}\r\n{framing}"
        self.send(f"{head}\r\nConnection: close\r\n\r\n".encode())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def fileno(self) -> int:
        return self._socket.fileno()

    def send(self, part: bytes) -> None:
        self._socket.sendall(part)

    def response(self) -> Response:
        with HTTPResponse(self._socket) as reply:
            reply.begin()
            return Response(reply.read(), {k.lower(): v for k, v in reply.getheaders()}, status=reply.status)


def answered(requests: Sequence[Unfinished], seconds: float) -> list[Unfinished]:
    """Those that have an answer, as soon as any has."""
    poller = select.poll()
    for request in requests:
        poller.register(request, select.POLLIN)
    ready = dict(poller.poll(1000 * seconds))
    return [request for request in requests if request.fileno() in ready]
