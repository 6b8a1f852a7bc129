"""What `calve gateway` adds to a small query, as Trino's Python client sees it."""

import random
import time
from pathlib import Path
from statistics import median, quantiles
from typing import Any

from benchmark.report import verdict
from harness.gateway import Gateways, connect, rows
from harness.process import cpu_seconds_of
from harness.trino import Trino

QUERIES = {
    "No table": "select 1",
    "One of 25 rows": "select name from calve.tiny.nation where nationkey = 7",
}
TARGET = 1.05
RESAMPLES = 1000

type Pair = tuple[float, float]  # Seconds: direct, and through the gateway.


def seconds_for(connection: Any, sql: str, expected: list[list[Any]]) -> float:
    began = time.perf_counter()
    result = rows(connection, sql)
    seconds = time.perf_counter() - began
    assert result == expected, f"{sql} gave {result}"
    return seconds


def take_turns(direct: Any, through: Any, sql: str, count: int) -> list[Pair]:
    """Each goes first in half of the pairs, so that neither gains from following the other."""
    expected = rows(direct, sql)
    pairs = []
    for turn in range(count):
        order = (direct, through) if turn % 2 else (through, direct)
        seconds = {connection: seconds_for(connection, sql, expected) for connection in order}
        pairs.append((seconds[direct], seconds[through]))
    return pairs


def medians(pairs: list[Pair]) -> Pair:
    return median(pair[0] for pair in pairs), median(pair[1] for pair in pairs)


def ratio(pairs: list[Pair]) -> float:
    direct, through = medians(pairs)
    return through / direct


def ratio_interval(pairs: list[Pair]) -> tuple[float, float]:
    """95%, by resampling the pairs."""
    draws = random.Random(0)
    cuts = quantiles((ratio(draws.choices(pairs, k=len(pairs))) for _ in range(RESAMPLES)), n=40)
    return cuts[0], cuts[-1]


def measure_gateway(folder: Path, count: int) -> str:
    lines = [
        f"Medians of {count:,} pairs, after as many unmeasured.",
        "",
        "| Query | Direct, ms | Through the gateway, ms | Ratio (95% interval) | The gateway's CPU, ms |",
        "| --- | --: | --: | --: | --: |",
    ]
    verdicts = []
    with (
        Trino(folder / "trino", {"connector.name": "tpch"}, is_optimised=True) as trino,
        Gateways(folder / "gateway", {"main": trino.url}) as gateways,
    ):
        gateways.add_key("bench")
        gateway = gateways.start()
        # The gateway asks for no compression, so the direct client must not pay for any.
        options = {"user": "bench", "http_headers": {"Accept-Encoding": "identity"}}
        direct, through = connect(trino.url, **options), gateway.connect("bench", **options)
        for connection in (direct, through):
            # Or the one without credentials would look for some in ~/.netrc at each request.
            connection._http_session.trust_env = False
        for sql in QUERIES.values():
            take_turns(direct, through, sql, count)
        for title, sql in QUERIES.items():
            cpu_before = cpu_seconds_of(gateway.process.pid)
            pairs = take_turns(direct, through, sql, count)
            cpu = (cpu_seconds_of(gateway.process.pid) - cpu_before) / count
            times = " | ".join(f"{seconds * 1e3:.1f}" for seconds in medians(pairs))
            low, high = ratio_interval(pairs)
            lines.append(
                f"| {title} | {times} | {ratio(pairs):.3f} ({low:.3f} to {high:.3f}) | {cpu * 1e3:.1f} |"
            )
            claim = f"{title}: the gateway adds {ratio(pairs) - 1:.1%}"
            verdicts.append(verdict(claim, f"under {TARGET - 1:.0%}", ratio(pairs) < TARGET))
    return "\n".join([*lines, "", *verdicts])
