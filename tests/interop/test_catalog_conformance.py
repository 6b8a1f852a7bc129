"""Apache Iceberg's own tests of a catalog's tables and views, which its REST compatibility kit is made of."""

import re

import pytest

from harness.lake import Served, use_postgres
from harness.process import LIGHT_JVM, Process, java


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_icebergs_own_catalog_tests_pass(calve, postgres, tmp_path, database):
    theirs = tmp_path / "theirs"
    theirs.mkdir()
    calve.config |= {"warehouse": str(tmp_path / "lake"), "catalog": {}}
    if database == "postgres":
        use_postgres(calve, postgres)
    calve.config["catalog"]["locations"] = [str(theirs)]
    command = java(
        "CALVE_CONFORMANCE_JARS", *LIGHT_JVM, f"-Djava.io.tmpdir={theirs}", "Conformance", Served(calve).url
    )

    summary = Process(command, tmp_path / "conformance").finish(seconds=900).stdout

    print(summary)
    assert int(re.search(r"(\d+) tests successful", summary)[1]) > 140
