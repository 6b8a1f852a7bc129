"""Usage: embedded_shell.py duckdb|clickhouse STATEMENT... Prints the first column of the last, as JSON."""

import json
import site
import sys
from pathlib import Path


def in_duckdb(statements: list[str]) -> list[object]:
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name in ("avro", "httpfs", "iceberg"):
        [file] = Path(site.getsitepackages()[0], f"duckdb_extension_{name}").rglob("*.duckdb_extension")
        connection.load_extension(str(file))
    results = [connection.execute(statement).fetchall() for statement in statements]
    return [row[0] for row in results[-1]]


def in_clickhouse(statements: list[str]) -> list[object]:
    from chdb.session import Session

    with Session() as session:
        results = [str(session.query(statement, "CSV")) for statement in statements]
    return [json.loads(line) for line in results[-1].splitlines()]


if __name__ == "__main__":
    print(json.dumps({"duckdb": in_duckdb, "clickhouse": in_clickhouse}[sys.argv[1]](sys.argv[2:])))
