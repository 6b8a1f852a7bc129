from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.api import Api
from harness.kafka import Cluster
from harness.process import peak_bytes_of

pytest.register_assert_rewrite("limits.capped", "limits.edges")

from .capped import CappedCalve  # noqa: E402


@pytest.fixture
def calve(tmp_path: Path, kafka: Cluster) -> Iterator[CappedCalve]:
    with CappedCalve(tmp_path, kafka) as program:
        program.config["listen"] = "127.0.0.1:0"
        yield program


@pytest.fixture
def api(calve: CappedCalve) -> Iterator[Api]:
    api = Api(calve)
    yield api
    assert api.worker.exit_code is None, api.worker.describe()
    assert peak_bytes_of(api.worker.pid) <= calve.memory_limit
