"""Fixtures. Tests run side by side against one broker, each with its own topics and warehouse."""

import gc
import socket
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

pytest.register_assert_rewrite("harness")

from harness.broker import Broker  # noqa: E402
from harness.calve import Calve  # noqa: E402
from harness.change_events import Mirror  # noqa: E402
from harness.java import IcebergJava  # noqa: E402
from harness.kafka import Cluster, Topic  # noqa: E402
from harness.minio import Minio  # noqa: E402
from harness.postgres import Postgres  # noqa: E402
from harness.registry import Registry  # noqa: E402

BROKER_ADDRESS = pytest.StashKey[str]()


def shared_broker_address(config: pytest.Config) -> str:
    if hasattr(config, "workerinput"):
        return str(config.workerinput["broker"])
    if BROKER_ADDRESS not in config.stash:
        resources = ExitStack()
        config.add_cleanup(resources.close)
        folder = resources.enter_context(tempfile.TemporaryDirectory(prefix="calve-kafka-"))
        config.stash[BROKER_ADDRESS] = resources.enter_context(Broker(Path(folder))).address
    return config.stash[BROKER_ADDRESS]


def pytest_configure_node(node: Any) -> None:
    node.workerinput["broker"] = shared_broker_address(node.config)


def pytest_collection_finish() -> None:
    gc.freeze()  # Each full collection would walk all that the imports have made.


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup() -> None:
    """Tables are partitioned by the day of ingestion, so midnight in a test would split its files."""
    if (until_midnight := -time.time() % (24 * 3600)) < 120:
        time.sleep(until_midnight)


@pytest.fixture(scope="session")
def kafka(pytestconfig: pytest.Config) -> Cluster:
    return Cluster(shared_broker_address(pytestconfig))


@pytest.fixture(scope="session")
def java() -> Iterator[IcebergJava]:
    with IcebergJava() as engine:
        yield engine


@pytest.fixture(scope="session")
def minio(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Minio]:
    with Minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with Postgres() as server:
        yield server


@pytest.fixture
def topic(kafka: Cluster) -> Topic:
    """Has one partition, so a record's offset is its place in the order sent."""
    return kafka.create_topic()


@pytest.fixture
def calve(tmp_path: Path, kafka: Cluster) -> Iterator[Calve]:
    with Calve(tmp_path, kafka) as program:
        yield program
    # Shown only for a test that failed.
    workers = [process for process in program.processes if process.name.startswith("calve run")]
    for process in dict.fromkeys(workers[-4:] + program.processes[-2:]):
        print(process.describe())
    assert not [process.describe() for process in program.crashes()]


@pytest.fixture
def registry(calve: Calve) -> Iterator[Registry]:
    """An empty one, which `calve` is configured with."""
    with Registry() as server:
        calve.use_registry(server.url)
        yield server


@pytest.fixture
def dead_address() -> Iterator[str]:
    """A port that this test holds and that refuses connections."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture
def apply(calve: Calve, topic: Topic) -> Callable[..., None]:
    """Each list of records gets a run of its own, and so a key index that is built anew."""

    def run(*batches: list[Any]) -> None:
        for batch in batches:
            topic.send(batch)
            calve.catch_up()

    return run


@pytest.fixture
def mirror(calve: Calve, topic: Topic, java: IcebergJava) -> Mirror:
    return Mirror(calve, topic, java)
