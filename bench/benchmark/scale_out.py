"""Many workers on one table, and many tables on one worker, with a store that takes 50 ms a request."""

import json
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import pg8000.native
import pyarrow.compute
from confluent_kafka.cimpl import NewTopic
from pyiceberg.table.snapshots import Operation

from benchmark.freshness import COLUMNS, Sighting, latencies, offsets_in
from benchmark.workload import EVENT_BYTES, produce
from harness import postgres as database
from harness.calve import Calve
from harness.kafka import Cluster, Topic
from harness.lake import open_directly, use_bucket, use_postgres
from harness.minio import Minio
from harness.process import cpu_seconds_of, peak_bytes_of
from harness.relay import Relay
from harness.waiting import wait_until

DELAY_SECONDS = 0.05
FRESHNESS = "10s"
PARTITIONS = 24
WARM_UP_RECORDS = 24_000
WORKER_COUNTS = (1, 8)
TABLES = 500
TABLES_MEMORY_LIMIT = "1GiB"
SECONDS_BETWEEN_RECORDS = 5  # Of each slow table.
POLL_SECONDS = 0.05

type Version = tuple[float, str, str]  # When it was first seen, its table and its metadata file.


@dataclass(frozen=True)
class Streamed:
    workers: int
    records: int
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # Of the largest worker.
    commits: int
    requests: Counter[str]
    quantiles: list[float]  # The median, p99 and maximum of the time from produced to readable.
    compacted_bytes: int = 0


@dataclass
class Lake:
    calve: Calve
    minio: Minio
    postgres: database.Postgres
    database: str
    relay: Relay

    def pointers(self) -> Iterator[dict[str, str]]:
        """Each time, where every table's metadata is."""
        connection = pg8000.native.Connection(
            database.USER, "127.0.0.1", self.database, self.postgres.port, ssl_context=False
        )
        try:
            while True:
                yield dict(
                    connection.run(
                        "select table_namespace || '.' || table_name, metadata_location from iceberg_tables"
                    )
                )
        finally:
            connection.close()

    def versions(self, done: threading.Event) -> Iterator[Version]:
        known: dict[str, str] = {}
        for pointers in self.pointers():
            is_last, seen = done.is_set(), time.time()
            yield from ((seen, name, file) for name, file in pointers.items() if known.get(name) != file)
            if is_last:
                return
            known = pointers
            time.sleep(POLL_SECONDS)

    def read(self, versions: Iterable[Version]) -> dict[str, list[Sighting]]:
        sightings: dict[str, list[Sighting]] = {}
        for seen, name, file in versions:
            own, offsets = sightings.setdefault(name, []), offsets_in(self.minio.read(file, 65536))
            if not own or offsets != own[-1][1]:
                own.append((seen, offsets))
        return sightings

    def count_requests(self, since: int) -> Counter[str]:
        return Counter(
            "LIST" if "list-type=" in target else method for method, target in self.relay.requests[since:]
        )


@contextmanager
def slow_lake(cluster: Cluster, folder: Path) -> Iterator[Lake]:
    with (
        Minio(folder / "minio") as minio,
        database.Postgres() as postgres,
        Relay(minio.port, DELAY_SECONDS) as relay,
        Calve(folder, cluster) as calve,
    ):
        use_bucket(calve, minio, relay.port)
        calve.config |= {"listen": "off", "defaults": {"freshness": FRESHNESS}}
        yield Lake(calve, minio, postgres, use_postgres(calve, postgres), relay)


def stream_to_one_table(
    cluster: Cluster, folder: Path, count: int, seconds: int, bytes_per_second: int
) -> Streamed:
    topic = cluster.create_topic(PARTITIONS)
    with slow_lake(cluster, folder) as lake, ThreadPoolExecutor(1) as pool:
        calve, done = lake.calve, threading.Event()
        name = calve.define(topic).name
        workers = [calve.start() for _ in range(count)]
        calve.wait_for_members(calve.config["kafka"]["main"]["group"], count)
        produce(topic, WARM_UP_RECORDS, folder / "warm-up")
        calve.call("wait", name, "--through", "now")
        records = bytes_per_second * seconds // EVENT_BYTES
        watcher = pool.submit(lake.read, lake.versions(done))
        began, first_request = time.monotonic(), len(lake.relay.requests)
        cpu_before = sum(cpu_seconds_of(worker.pid) for worker in workers)
        try:
            produce(topic, records, folder / "produce", rate=bytes_per_second)
            pointers = lake.pointers()
            wait_until(
                "the table has it all",
                lambda: (
                    sum(offsets_in(lake.minio.read(next(pointers)[name], 65536)).values())
                    == WARM_UP_RECORDS + records
                ),
                600,
            )
        finally:
            done.set()
        cpu = sum(cpu_seconds_of(worker.pid) for worker in workers) - cpu_before
        elapsed, requests = time.monotonic() - began, lake.count_requests(first_request)
        peak = max(peak_bytes_of(worker.pid) for worker in workers)
        sightings = watcher.result()[name]
        for worker in workers:
            worker.terminate()
        table = open_directly(lake.postgres, lake.database, lake.minio).load_table(name)
        rows = table.scan(selected_fields=tuple(COLUMNS)).to_arrow()
    cluster.admin.delete_topics([topic.name])[topic.name].result()
    found = latencies(rows.flatten(), sightings)
    if len(found) != records:
        raise RuntimeError(f"sent {records} records, but the table gained {len(found)}")
    quantiles = pyarrow.compute.quantile(found, [0.5, 0.99, 1]).to_pylist()
    compacted = sum(
        int(snapshot.summary["removed-files-size"] or 0)
        for snapshot in table.snapshots()
        if snapshot.summary and snapshot.summary.operation == Operation.REPLACE
    )
    return Streamed(count, records, elapsed, cpu, peak, len(sightings) - 1, requests, quantiles, compacted)


def stream_to_many_tables(cluster: Cluster, folder: Path, seconds: int) -> Streamed:
    """Each table gets a record every few seconds, so it commits as often as a busy one."""
    topics = [Topic(cluster, f"slow_{number}", 1) for number in range(TABLES)]
    for created in cluster.admin.create_topics([NewTopic(topic.name, 1, 1) for topic in topics]).values():
        created.result()
    producer, sent_at = cluster.producer({"enable.idempotence": True}), dict[str, list[float]]()

    def send(topic: Topic) -> None:
        times = sent_at.setdefault(f"slow.{topic.name}", [])
        event = {
            "id": len(times),
            **{f"field{number}": f"value {number} of {len(times)}" for number in range(20)},
        }
        producer.produce(topic.name, json.dumps(event).encode())
        times.append(time.time())

    with slow_lake(cluster, folder) as lake, ThreadPoolExecutor(1) as pool:
        calve, done = lake.calve, threading.Event()
        calve.config["memory_limit"] = TABLES_MEMORY_LIMIT
        for topic in topics:
            calve.define(topic, f"slow.{topic.name}")
            send(topic)
        producer.flush()
        worker = calve.start()

        def has_all() -> bool:
            pointers = next(lake.pointers())
            return pointers.keys() == sent_at.keys() and all(
                offsets_in(lake.minio.read(pointers[name], 65536)).get(0) == len(times)
                for name, times in sent_at.items()
            )

        worker.wait_until("the worker has begun", lambda: "reading slow_" in worker.stderr, 600)
        worker.wait_until("every table has its first record", has_all, 600)
        # Reading hundreds of files a second as they appear would miss some, and take the worker's core.
        watcher = pool.submit(lambda: list(lake.versions(done)))
        time.sleep(1)
        began, first_request, cpu_before = (
            time.monotonic(),
            len(lake.relay.requests),
            cpu_seconds_of(worker.pid),
        )
        try:
            for turn in range(seconds * TABLES // SECONDS_BETWEEN_RECORDS):
                time.sleep(max(began + turn * SECONDS_BETWEEN_RECORDS / TABLES - time.monotonic(), 0))
                send(topics[turn % TABLES])
            producer.flush()
            time.sleep(10)
            elapsed, cpu = time.monotonic() - began, cpu_seconds_of(worker.pid) - cpu_before
            requests = lake.count_requests(first_request)
            worker.wait_until("every table has it all", has_all, 600)
        finally:
            done.set()
        peak = peak_bytes_of(worker.pid)
        worker.terminate()
        sightings = lake.read(watcher.result())
    delays = [
        seen - sent
        for name, own in sightings.items()
        for (_, before), (seen, after) in pairwise(own)
        for sent in sent_at[name][before[0] : after[0]]
    ]
    commits = sum(len(own) - 1 for own in sightings.values())
    return Streamed(
        1,
        len(delays),
        elapsed,
        cpu,
        peak,
        commits,
        requests,
        pyarrow.compute.quantile(delays, [0.5, 0.99, 1]).to_pylist(),
    )
