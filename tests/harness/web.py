"""Plain HTTP calls, and small servers whose answers a test decides."""

import http.client
import json
import ssl
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import urlsplit

from harness.waiting import PATIENCE_SECONDS

HOP_HEADERS = ("connection", "content-length", "keep-alive", "transfer-encoding", "server", "date")


@dataclass
class Message:
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)  # By names in lower case.

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(kw_only=True)
class Request(Message):
    method: str
    path: str


@dataclass(kw_only=True)
class Response(Message):
    status: int


def answer(body: object, status: int = 200) -> Response:
    return Response(json.dumps(body).encode(), {"content-type": "application/json"}, status=status)


def call(
    method: str,
    url: str,
    body: object = None,
    headers: Mapping[str, str] | None = None,
    tls: ssl.SSLContext | None = None,
) -> Response:
    """A body that is not bytes goes as JSON."""
    parts = urlsplit(url)
    connection = (
        http.client.HTTPSConnection(parts.netloc, timeout=PATIENCE_SECONDS, context=tls)
        if parts.scheme == "https"
        else http.client.HTTPConnection(parts.netloc, timeout=PATIENCE_SECONDS)
    )
    try:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection.request(method, url.split(parts.netloc, 1)[1], data, dict(headers or {}))
        reply = connection.getresponse()
        return Response(reply.read(), {k.lower(): v for k, v in reply.getheaders()}, status=reply.status)
    finally:
        connection.close()


def answers(url: str) -> bool:
    try:
        return call("GET", url).status < 500
    except OSError:
        return False


def forward(request: Request, url: str, without: tuple[str, ...] = (), keeps_host: bool = False) -> Response:
    dropped = (*HOP_HEADERS, *without, *([] if keeps_host else ["host"]))
    headers = {name: value for name, value in request.headers.items() if name not in dropped}
    return call(request.method, url + request.path, request.body or None, headers)


class Front:
    """Gives each request to `handle`. If that gives None, the connection is dropped."""

    def __init__(self, handle: Callable[[Request], Response | None]) -> None:
        self.handle = handle
        front = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self) -> None:
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                headers = {name.lower(): value for name, value in self.headers.items()}
                response = front.handle(Request(body, headers, method=self.command, path=self.path))
                if response is None:
                    self.close_connection = True
                    return
                self.send_response(response.status)
                for name, value in response.headers.items():
                    if name not in HOP_HEADERS:
                        self.send_header(name, value)
                self.send_header("content-length", str(len(response.body)))
                self.end_headers()
                self.wfile.write(response.body)

            do_GET = do_POST = do_PUT = do_DELETE = serve  # noqa: N815

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
