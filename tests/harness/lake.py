"""Calve's REST catalog, and warehouses that are not a folder."""

import json
import re
from collections.abc import Mapping
from typing import Any

from pyiceberg.catalog import Catalog
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.exceptions import NoSuchTableError

from harness import minio as store
from harness import postgres as database
from harness.calve import Calve
from harness.kafka import unique
from harness.paths import CHECKOUT
from harness.process import Process
from harness.table import Row
from harness.waiting import PATIENCE_SECONDS, wait_until
from harness.web import Response, call

SCHEMA = {"type": "struct", "fields": [{"id": 1, "name": "id", "type": "long", "required": False}]}


class Served:
    """A worker that serves its catalog, on a free port unless its configuration names one."""

    def __init__(self, calve: Calve) -> None:
        calve.config.setdefault("listen", "127.0.0.1:0")
        self.worker = calve.start()
        found = self.worker.wait_until(
            "it listens", lambda: re.search(r"catalog is at (\S+)", self.worker.stderr)
        )
        self.url = found[1]

    def __call__(self, method: str, path: str, body: object = None, token: str | None = None) -> Response:
        return call(
            method, f"{self.url}/v1/{path}", body, {"authorization": f"Bearer {token}"} if token else {}
        )

    def pyiceberg(self, settings: Mapping[str, str] | None = None) -> RestCatalog:
        return RestCatalog("calve", uri=self.url, **(settings or {}))


def make_key(calve: Calve, name: str, *grants: str) -> str:
    """As KEY:SECRET."""
    made = json.loads(
        calve.call("keys", "create", name, "--json", *(f"--grant={each}" for each in grants)).stdout
    )
    return f"{made['key']}:{made['secret']}"


def use_bucket(calve: Calve, minio: store.Minio, port: int | None = None) -> str:
    """Gives the bucket. With a port, Calve reaches MinIO there."""
    bucket = minio.make_bucket()
    calve.config["warehouse"] = f"s3://{bucket}/lake"
    calve.config["storage"] = store.s3_settings(f"http://127.0.0.1:{port or minio.port}")
    calve.config.setdefault("catalog", {"path": "catalog.db"})
    return bucket


def use_postgres(calve: Calve, postgres: database.Postgres, port: int | None = None) -> str:
    """Gives the database."""
    name = unique("catalog")
    postgres(f"create database {name}")
    url = f"postgresql://{database.USER}@127.0.0.1:{port or postgres.port}/{name}?sslmode=disable"
    calve.config["catalog"] = {"type": "postgres", "url": url}
    return name


def open_directly(postgres: database.Postgres, name: str, minio: store.Minio) -> SqlCatalog:
    """With no help from Calve."""
    uri = f"postgresql+pg8000://{database.USER}@127.0.0.1:{postgres.port}/{name}"
    return SqlCatalog("calve", uri=uri, init_catalog_tables="false", **store.file_io_settings(minio.url))


def rows_in(catalog: Catalog, name: str, where: str = "true") -> list[Row]:
    return list(catalog.load_table(name).scan(where).to_arrow().to_pylist())


def ids_in(catalog: Catalog, name: str) -> list[int]:
    return sorted(row["id"] for row in rows_in(catalog, name))


def records_read_by(catalog: Catalog, name: str) -> int:
    """By Calve's progress."""
    try:
        progress: dict[str, Any] = json.loads(catalog.load_table(name).properties.get("calve.progress", "{}"))
    except NoSuchTableError:
        return 0
    return sum(
        each["next"] for source in progress.get("sources", {}).values() for each in source["partitions"]
    )


def wait_for_records(catalog: Catalog, name: str, count: int, seconds: float = PATIENCE_SECONDS) -> None:
    wait_until(f"{name} has read {count} records", lambda: records_read_by(catalog, name) >= count, seconds)


def run_contract(calve: Calve, suite: str, *left_out: str, objects: int = 5) -> None:
    """Runs StoreContract or CatalogContract against what `calve` is configured with."""
    calve.write_config()
    settings = {
        "CALVE_CONTRACT_CONFIG": str(calve.folder / "calve.yaml"),
        "CALVE_CONTRACT_OBJECTS": str(objects),
    }
    chosen = f"--gtest_filter=Configured/{suite}.*-" + ":".join(f"*.{name}/*" for name in left_out)
    command = [str(CHECKOUT / "build/sanitize/service_test"), chosen, "--gtest_brief=1"]
    ran = Process(command, calve.folder / suite, environment={**calve.environment, **settings}).finish(
        seconds=600
    )
    assert re.search(r"PASSED  \] [1-9]", ran.stdout), ran.stdout
