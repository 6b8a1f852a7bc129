"""One node of Apache Kafka in KRaft mode, on loopback."""

import base64
import signal
import socket
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from harness.kafka import Cluster
from harness.process import LIGHT_JVM, Process, free_port, java, write_properties

SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 100,
    # Records with old timestamps stay, and compaction comes soon.
    "log.retention.ms": -1,
    "log.cleaner.backoff.ms": 250,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "log.index.size.max.bytes": 1 << 20,
}


class Broker:
    """Keeps its data in `folder`/data, and goes on from what is there."""

    def __init__(
        self,
        folder: Path,
        jvm_options: Sequence[str] = LIGHT_JVM,
        *,
        has_groups: bool = True,
        listeners: Mapping[str, tuple[str, int, int]] | None = None,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        """`listeners` are more, by name: the protocol, the port, and the port that clients are told."""
        self.data = folder / "data"
        self._folder = folder
        self._has_groups = has_groups
        self._jvm_options = jvm_options
        self._port, controller_port = free_port(), free_port()
        self.address = f"127.0.0.1:{self._port}"
        self._process: Process | None = None
        folder.mkdir(parents=True, exist_ok=True)
        every = {"PLAINTEXT": ("PLAINTEXT", self._port, self._port), **(listeners or {})}
        every["CONTROLLER"] = "PLAINTEXT", controller_port, controller_port
        self._settings = write_properties(
            folder / "server.properties",
            {
                **SETTINGS,
                # With too few brokers for its topic, no group ever gets a coordinator.
                "offsets.topic.replication.factor": 1 if has_groups else 3,
                "log.dirs": self.data,
                "listeners": ",".join(f"{name}://127.0.0.1:{each[1]}" for name, each in every.items()),
                "advertised.listeners": ",".join(
                    f"{name}://127.0.0.1:{each[2]}" for name, each in every.items()
                ),
                "listener.security.protocol.map": ",".join(
                    f"{name}:{each[0]}" for name, each in every.items()
                ),
                **(settings or {}),
                "controller.quorum.voters": f"1@127.0.0.1:{controller_port}",
            },
        )

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.kill()

    def start(self) -> None:
        if not self.data.exists():
            self._format()
        command = java("CALVE_KAFKA_JARS", *self._jvm_options, "kafka.Kafka", self._settings)
        self._process = Process(command, self._folder / "broker")
        self._process.wait_until("Kafka listens", self._listens, seconds=180)
        if self._has_groups:
            Cluster(self.address).wait_until_ready()

    def stop(self) -> None:
        if self._process:
            self._process.terminate(expect=128 + signal.SIGTERM)
            self._process = None

    def segment_of(self, topic: str) -> Path:
        """The one file of the topic's first partition."""
        [segment] = (self.data / f"{topic}-0").glob("*.log")
        return segment

    def elect_uncleanly(self, replicas: dict[Path, bytes]) -> None:
        """Replicas whose segments lack the last records lead, in a new epoch."""
        self.stop()
        for segment, replica in replicas.items():
            for derived in [*segment.parent.glob("*index"), *segment.parent.glob("*.snapshot")]:
                derived.unlink()
            segment.write_bytes(replica)
        self.start()

    def _format(self) -> None:
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        options = ["format", f"--cluster-id={cluster_id}", f"--config={self._settings}"]
        command = java("CALVE_KAFKA_JARS", *LIGHT_JVM, "kafka.tools.StorageTool", *options)
        Process(command, self._folder / "format").finish()

    def _listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0
