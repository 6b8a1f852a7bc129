"""Trino's Delta Lake connector, with no metastore to run."""

from pathlib import Path

from harness import minio as store
from harness.kafka import unique
from harness.trino import Trino


def delta_catalog(metastore: Path, minio: store.Minio | None = None) -> dict[str, str]:
    """For Trino's `catalog`. It reads folders, and buckets too if `minio` is given."""
    catalog = {
        "connector.name": "delta_lake",
        "hive.metastore": "file",
        "hive.metastore.catalog.dir": f"file://{metastore}",
        "delta.register-table-procedure.enabled": "true",
    }
    if minio:
        catalog |= {
            "hive.s3.endpoint": minio.url,
            "hive.s3.region": store.REGION,
            "hive.s3.path-style-access": "true",
            "hive.s3.aws-access-key": store.KEY_ID,
            "hive.s3.aws-secret-key": store.SECRET,
        }
    return catalog


def register_delta(trino: Trino, location: str) -> str:
    """Gives a new name, by which queries reach the table at `location`."""
    name, quoted = unique("delta"), location.replace("'", "''")
    trino("create schema if not exists registered")
    trino(f"call system.register_table('registered', '{name}', '{quoted}')")
    trino.wait_until_it_serves(f"registered.{name}")
    return f"registered.{name}"
