"""A mirror of real PostgreSQL, through real Debezium."""

import os

from harness.java import agreed_rows
from harness.mirroring import as_in_the_database, mirror_a_random_workload


def test_mirrors_equal_the_database_after_kills_and_compaction(calve, java):
    mirrors = mirror_a_random_workload(calve, seed=int(os.environ.get("CALVE_SEED", "1")), rounds=6)

    for table, expected in mirrors.items():
        assert as_in_the_database(table, agreed_rows(java, table), expected) == expected, table.name
        status = calve.status(table)
        assert (status["dead_letters"], status["missing_changes"]) == (0, 0)
        assert status["superseded"] > 0
        assert table.summary().get("total-equality-deletes", "0") == "0"
        assert f"v{table.load().format_version}" == table.name[:2]
