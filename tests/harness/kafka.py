"""Topics, records and consumer groups of a running cluster."""

import json
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

from confluent_kafka import (
    Consumer,
    ConsumerGroupState,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewPartitions, NewTopic

from harness.waiting import PATIENCE_SECONDS, wait_until

type Value = Mapping[str, Any] | bytes | None
type Position = tuple[int, int]  # Partition and offset.


@dataclass(frozen=True)
class Record:
    value: Value
    key: bytes | None = None
    headers: Sequence[tuple[str, bytes | None]] = ()
    time: datetime | None = None
    partition: int | None = None  # By default, each partition in turn.


def numbered(start: int, stop: int) -> list[Value]:
    return [{"id": number} for number in range(start, stop)]


def encode(value: Value) -> bytes | None:
    return json.dumps(value, ensure_ascii=False).encode() if isinstance(value, Mapping) else value


def unique(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:8]}"


class Cluster:
    def __init__(self, address: str) -> None:
        self.address = address
        # Quiet, because some tests take the broker away.
        self._settings: dict[str, Any] = {
            "bootstrap.servers": address,
            "log_level": 0,
            "reconnect.backoff.max.ms": 200,
        }

    @cached_property
    def admin(self) -> AdminClient:
        return AdminClient(self._settings)

    def producer(self, settings: Mapping[str, object] | None = None) -> Producer:
        # Keeps the order, without the half second that an idempotent producer takes to start.
        defaults = {"max.in.flight": 1, "queue.buffering.max.messages": 0}
        return Producer({**self._settings, **defaults, **(settings or {})})

    def wait_until_ready(self) -> None:
        """Also has the broker make its topic of group offsets, which it does on first use."""

        def answers() -> bool:
            try:
                return bool(self.group_offsets("nobody", "nothing", 1))
            except KafkaException:
                return False

        wait_until("Kafka answers", answers, seconds=180)

    def create_topic(
        self, partitions: int = 1, name: str | None = None, config: Mapping[str, str] | None = None
    ) -> "Topic":
        topic = Topic(self, name or unique("events"), partitions)
        request = NewTopic(topic.name, partitions, 1, config=dict(config or {}))
        self.admin.create_topics([request])[topic.name].result()
        topic.wait_until_served()
        return topic

    def group_members(self, group: str) -> dict[str, int] | None:
        """How many partitions each member holds; None while the group is rebalancing or unknown."""
        try:
            description = self.admin.describe_consumer_groups([group])[group].result()
        except KafkaException:
            return None
        if description.state not in (ConsumerGroupState.STABLE, ConsumerGroupState.EMPTY):
            return None
        return {member.member_id: len(member.assignment.topic_partitions) for member in description.members}

    def group_offsets(self, group: str, topic: str, partitions: int) -> list[int]:
        with self._consumer(group) as consumer:
            wanted = [TopicPartition(topic, partition) for partition in range(partitions)]
            return [found.offset for found in consumer.committed(wanted, timeout=10)]

    def set_group_offsets(self, group: str, topic: str, offsets: Sequence[int]) -> None:
        with self._consumer(group) as consumer:
            positions = [TopicPartition(topic, partition, offset) for partition, offset in enumerate(offsets)]
            consumer.commit(offsets=positions, asynchronous=False)

    def offsets_present(self, topic: str) -> list[int]:
        """The offsets that a reader of the first partition is given."""
        offsets = []
        with self._consumer("nobody") as consumer:
            consumer.assign([TopicPartition(topic, 0, 0)])
            while (message := consumer.poll(PATIENCE_SECONDS)) is not None and not message.error():
                offsets.append(message.offset() or 0)
        return offsets

    @contextmanager
    def _consumer(self, group: str) -> Iterator[Consumer]:
        settings = {"group.id": group, "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer({**self._settings, **settings})
        try:
            yield consumer
        finally:
            consumer.close()


@dataclass
class Topic:
    cluster: Cluster
    name: str
    partitions: int

    @cached_property
    def _producer(self) -> Producer:
        return self.cluster.producer()

    def send(self, records: Iterable[Record | Value], producer: Producer | None = None) -> list[Position]:
        """Returns once the broker has them all, with where each one went."""
        producer = self._producer if producer is None else producer
        producer.list_topics(self.name, timeout=PATIENCE_SECONDS)
        reports: dict[int, Position | KafkaError] = {}
        count = 0
        for count, item in enumerate(records, start=1):
            record = item if isinstance(item, Record) else Record(item)

            def report(error: KafkaError | None, message: Message, number: int = count) -> None:
                reports[number] = error or (message.partition() or 0, message.offset() or 0)

            producer.produce(
                self.name,
                encode(record.value),
                record.key,
                partition=(count - 1) % self.partitions if record.partition is None else record.partition,
                timestamp=round(record.time.timestamp() * 1000) if record.time else 0,
                headers=list(record.headers),
                on_delivery=report,
            )
            producer.poll(0)
        producer.flush(PATIENCE_SECONDS)
        positions = [report for _, report in sorted(reports.items()) if isinstance(report, tuple)]
        if len(positions) != count:
            errors = {str(report) for report in reports.values() if isinstance(report, KafkaError)}
            raise RuntimeError(f"only {len(positions)} of {count} records reached {self.name}: {errors}")
        return positions

    def open_transaction(self) -> Producer:
        producer = self.cluster.producer({"transactional.id": unique("transaction")})
        producer.init_transactions(PATIENCE_SECONDS)
        producer.begin_transaction()
        return producer

    def end_offsets(self) -> list[int]:
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        wanted = {TopicPartition(self.name, number): latest for number in range(self.partitions)}
        found = self.cluster.admin.list_offsets(wanted)
        return [found[partition].result().offset for partition in wanted]

    def wait_until_served(self) -> None:
        def served() -> bool:
            try:
                self.cluster.admin.list_topics(self.name, timeout=10)  # Refreshes the client's cache.
                return bool(self.end_offsets())
            except KafkaException:
                return False

        wait_until(f"every partition of {self.name} has a leader", served)

    def grow(self, partitions: int) -> None:
        self.cluster.admin.create_partitions([NewPartitions(self.name, partitions)])[self.name].result()
        self.partitions = partitions
        self.wait_until_served()

    def delete_before(self, offset: int) -> None:
        """Does to the first partition what retention does."""
        for deletion in self.cluster.admin.delete_records([TopicPartition(self.name, 0, offset)]).values():
            deletion.result()

    def delete(self) -> None:
        admin = self.cluster.admin
        admin.delete_topics([self.name])[self.name].result()
        wait_until(f"{self.name} is gone", lambda: self.name not in admin.list_topics(timeout=10).topics)

    def recreate(self, partitions: int | None = None) -> "Topic":
        self.delete()
        return self.cluster.create_topic(partitions or self.partitions, self.name)
