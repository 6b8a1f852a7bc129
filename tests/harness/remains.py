"""Looks for a value in every file of a warehouse, inside compressed ones too."""

import base64
import re
from contextlib import suppress
from pathlib import Path

import fastavro
import pyarrow.parquet


def readable_bytes(path: Path) -> bytes:
    content = path.read_bytes()
    if content.startswith(b"PAR1"):
        with pyarrow.parquet.ParquetFile(path) as file:
            return content + repr(file.read().to_pylist()).encode()
    if content.startswith(b"Obj\x01"):
        with path.open("rb") as stream:
            return content + repr(list(fastavro.reader(stream))).encode()
    if path.suffix == ".json":
        runs = re.findall(rb"[A-Za-z0-9+/]{8,}", content)
        return content + b"".join(base64.b64decode(run[: len(run) // 4 * 4]) for run in runs)
    return content


def files_with(warehouse: Path, value: str) -> list[str]:
    """In their names or their bytes. Bounds keep only 16 characters, so the value should have no more."""
    assert not re.fullmatch(".{,5}|[0-9a-fA-F-]{,15}", value), "a random id could spell it"
    found = []
    for path in sorted(warehouse.rglob("*")):
        name = str(path.relative_to(warehouse))
        with suppress(FileNotFoundError):  # A worker may be running.
            if path.is_file() and (value in name or value.encode() in readable_bytes(path)):
                found.append(name)
    return found
