"""A standalone Kafka Connect worker."""

import json
import urllib.request
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from harness.kafka import Cluster
from harness.process import Process, free_port, java, write_properties


class ConnectWorker:
    """A new one in the same folder goes on from the offsets that the last one stored."""

    def __init__(
        self,
        cluster: Cluster,
        folder: Path,
        jars_variable: str,
        jvm: Sequence[str],
        settings: Mapping[str, object],
    ) -> None:
        self._url = f"http://127.0.0.1:{free_port()}"
        places = {
            "bootstrap.servers": cluster.address,
            "listeners": self._url,
            "offset.storage.file.filename": folder / "connect.offsets",
        }
        properties = write_properties(folder / "connect.properties", {**settings, **places})
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        self.process = Process(java(jars_variable, *jvm, main, properties), folder / "connect")

    def __enter__(self) -> Self:
        self.process.wait_until("Kafka Connect answers", self._answers, seconds=300)
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()

    def add(self, connector: str, config: Mapping[str, object]) -> None:
        self._request("PUT", f"/connectors/{connector}/config", config)

    def remove(self, connector: str) -> None:
        self._request("DELETE", f"/connectors/{connector}")

    def check_tasks(self) -> None:
        # From the log, since asking the worker would add to its CPU time.
        if "Task is being killed" in self.process.stderr:
            raise RuntimeError(f"a task failed: {self.process.describe()}")

    def _answers(self) -> bool:
        try:
            self._request("GET", "/connectors")
        except OSError:
            return False
        return True

    def _request(self, method: str, path: str, body: object = None) -> bytes:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            self._url + path, data, {"Content-Type": "application/json"}, method=method
        )
        without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with without_proxy.open(request, timeout=120) as reply:
            return bytes(reply.read())
