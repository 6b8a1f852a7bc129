"""Trouble outside Calve is named, waited out, and loses nothing."""

import os
import random
import re
import resource
import subprocess
from contextlib import suppress

import pytest

from harness.kafka import numbered, unique
from harness.paths import CALVE
from harness.process import Process
from harness.waiting import wait_until


def test_an_unreachable_broker_fails_a_bounded_run(calve, dead_address):
    run = calve.call("run", "--brokers", dead_address, "--topic", "clicks", "--until-caught-up", expect=1)
    assert dead_address in run.stderr


def test_a_missing_topic_fails_a_bounded_run_after_the_others_finish(calve, topic):
    topic.send(numbered(0, 3))
    table, missing = calve.define(topic), unique("missing")
    calve.config["tables"]["shop.missing"] = {"topic": missing}

    assert missing in calve.catch_up(expect=1).stderr
    assert table.ids() == [0, 1, 2]


def test_a_missing_topic_is_named_and_waited_for(calve, kafka):
    name = unique("late")
    calve.config["tables"]["shop.late"] = {"topic": name}
    calve.set_kafka_properties({"topic.metadata.refresh.interval.ms": 500})
    table = calve.table("shop.late")
    worker = calve.start()
    worker.wait_until("the topic is named", lambda: name in worker.stderr)
    assert name in calve.wait_for_status(table, state="waiting")["message"]

    kafka.create_topic(name=name).send(numbered(0, 3))
    calve.wait_for_rows(table, 3)


class SmallDisk:
    """A file system of its own, which a ballast file fills."""

    def __init__(self, folder):
        self.ballast = folder / "ballast"

    def fill(self, _worker):
        with suppress(OSError), self.ballast.open("wb", buffering=0) as file:
            while True:
                file.write(bytes(1 << 16))
        # Leaves room to begin a data file, but not to finish it.
        os.truncate(self.ballast, self.ballast.stat().st_size - (1 << 17))

    def free(self, _worker):
        self.ballast.unlink()


class FileSizeLimit:
    """Makes long writes fail in the same way, and needs no privilege."""

    def fill(self, worker):
        resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (1 << 17, resource.RLIM_INFINITY))

    def free(self, worker):
        resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


@pytest.fixture
def disk(calve):
    calve.warehouse.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "calve-test", calve.warehouse]
    if os.geteuid() != 0 or subprocess.run(mount, capture_output=True).returncode != 0:
        yield FileSizeLimit()
        return
    yield SmallDisk(calve.warehouse)
    subprocess.run(["umount", "--lazy", calve.warehouse], check=True)


def test_a_full_disk_loses_nothing(calve, topic, disk):
    noise = random.Random(1)
    records = [{"id": number, "noise": noise.randbytes(200_000).hex()} for number in range(8)]
    topic.send(records[:1])
    table = calve.define(topic)
    worker = calve.start()
    calve.wait_for_rows(table, 1)

    disk.fill(worker)
    topic.send([*records[1:], b"{"])
    worker.wait_until("it says so", lambda: re.search("(?i)no space|disk is full|too large", worker.stderr))
    assert table.count() == 1

    disk.free(worker)
    calve.wait_for_rows(table, len(records))
    wait_until("the dead letter lands", table.dead_letters.count)
    assert table.records() == records
    assert table.dead_letters.count() == 1


def test_memory_that_the_system_refuses_is_named(calve):
    calve.config["tables"]["a.b"] = {"max_record_size": "64MiB"}
    calve.write_config()
    (calve.folder / "large.jsonl").write_text('{"text": "' + "x" * 60_000_000 + '"}')
    command = ["prlimit", f"--data={256 << 20}", f"--stack={1 << 20}", CALVE, "load", "a.b", "large.jsonl"]
    refused = Process(command, calve.folder / "capped", cwd=calve.folder).finish(expect=1)
    assert "has refused it memory" in refused.stderr
