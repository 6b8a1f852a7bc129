"""How much a table remembers of its requests. The filling is written as a worker would have written it."""

import json
import struct
import time
import uuid
from itertools import batched

from harness.table import local_path

from .capped import GIB, MIB
from .edges import TABLE, assert_refused, stored

PROPERTY = "calve.idempotency-keys"
HEADER, SLOT = struct.Struct("<4sIII"), struct.Struct("<16sqQII")


def files_of(table):
    return json.loads(table.load().properties[PROPERTY])["files"]


def remember(table, batches, padding=0):
    """Adds a file for each batch of keys' numbers, with a hole of `padding` bytes for its answers."""
    files, expires = files_of(table), int((time.time() + 3600) * 1e6)
    [first] = local_path(table.load().location()).rglob(f"*{files[0]['id']}*")
    for numbers in batches:
        name = str(uuid.uuid4())
        slots = b"".join(SLOT.pack((number << 104).to_bytes(16), expires, 0, 0, 0) for number in numbers)
        with first.with_name(first.name.replace(files[0]["id"], name)).open("wb") as file:
            size = file.truncate(file.write(HEADER.pack(b"CLVK", 1, len(numbers), 0) + slots) + padding)
        files.append({"id": name, "keys": len(numbers), "bytes": size, "level": 5, "expires-us": expires})
    with table.load().transaction() as transaction:
        transaction.set_properties({PROPERTY: json.dumps({"version": 1, "files": files})})


def assert_takes_one_more_key(api, table):
    assert api.post(TABLE, {"v": 1}, idempotency_key="last").status == 200
    assert_refused(api.post(TABLE, {"v": 2}, idempotency_key="over"), "503 .*shorten idempotency_window")
    assert api.post(TABLE, {"v": 0}, idempotency_key="first").status == 200
    assert api.post(TABLE, {"v": 3}).status == 200
    assert stored(table) == [{"v": 0}, {"v": 1}, {"v": 3}]


def test_the_number_of_keys(calve, api):
    table = calve.table(TABLE)
    assert api.post(TABLE, {"v": 0}, idempotency_key="first").status == 200
    room = 8_000_000 - sum(file["keys"] for file in files_of(table))
    remember(table, batched(range(room - 1), 100_000, strict=False))
    assert_takes_one_more_key(api, table)


def test_the_size_of_the_answers(calve, api):
    table = calve.table(TABLE)
    assert api.post(TABLE, {"v": 0}, idempotency_key="first").status == 200
    remember(table, [[number] for number in range(127)], padding=8 * MIB)
    room = GIB - sum(file["bytes"] for file in files_of(table))
    remember(table, [[127]], padding=room - HEADER.size - SLOT.size - 1)
    assert_takes_one_more_key(api, table)
