"""A TCP relay on loopback, which can cut a service off or slow down each HTTP request to it."""

import asyncio
import re
import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, Literal, Self

from harness.process import free_port

REQUEST_LINE = re.compile(rb"(GET|PUT|POST|DELETE|HEAD) (/\S*) HTTP/1\.1\r\n")


class Relay:
    def __init__(self, target_port: int, delay_seconds: float = 0, port: int | None = None) -> None:
        self.port = port or free_port()
        self.requests: list[tuple[str, str]] = []  # Each one's method and target.
        self._target_port = target_port
        self._delay_seconds = delay_seconds
        self._state: Literal["open", "refusing", "silent"] = "open"
        self._writers: set[asyncio.StreamWriter] = set()
        self._loop = asyncio.new_event_loop()

    def __enter__(self) -> Self:
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._server = self._run(asyncio.start_server(self._serve, "127.0.0.1", self.port, limit=1 << 20))
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._server.close)
        self.cut()

    def cut(self) -> None:
        """Breaks every connection, now and until `restore`."""
        self._state = "refusing"
        self._run(self._break_all())

    def silence(self) -> None:
        """Holds all bytes back until `restore`, so that requests may arrive long after they were given up."""
        self._state = "silent"

    def restore(self) -> None:
        self._state = "open"

    def _run[T](self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _break_all(self) -> None:
        for writer in list(self._writers):
            writer.transport.abort()

    async def _serve(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            if self._state != "refusing":
                from_server, to_server = await asyncio.open_connection(
                    "127.0.0.1", self._target_port, limit=1 << 20
                )
                await asyncio.gather(self._pass(from_client, to_server), self._pass(from_server, to_client))
        to_client.transport.abort()

    async def _pass(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        self._writers.add(sink)
        with suppress(OSError):
            while data := await source.read(1 << 20):
                if line := REQUEST_LINE.match(data):
                    self.requests.append((line[1].decode(), line[2].decode()))
                    await asyncio.sleep(self._delay_seconds)
                while self._state == "silent":
                    await asyncio.sleep(0.05)
                sink.write(data)
                await sink.drain()
        self._writers.discard(sink)
        sink.close()
