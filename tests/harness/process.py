"""Child processes that never outlive the run, with their output in files."""

import itertools
import os
import random
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness.paths import installed
from harness.waiting import PATIENCE_SECONDS, wait_until

type Command = Sequence[str | int | Path]

# Quick to start and small, at the price of peak speed.
LIGHT_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")


@dataclass(frozen=True)
class Usage:
    cpu_seconds: float
    wall_seconds: float
    peak_bytes: int


def tethered(command: Command) -> list[str]:
    """The command, changed to die with the thread that starts it, however that ends."""
    return ["setpriv", "--pdeathsig", "KILL", "--", *map(str, command)]


def recording_usage(command: Command, usage_file: Path) -> Command:
    measurer = Path(__file__).with_name("measuring.py")
    return [sys.executable, "-I", "-S", measurer, usage_file, *tethered(command)]


def java(jars_variable: str, *arguments: str | Path, log_level: str = "warn") -> Command:
    jars = installed(jars_variable)
    return [
        installed("JAVA_HOME") / "bin/java",
        "-XX:-UsePerfData",
        "-Djava.net.preferIPv4Stack=true",
        f"-Dorg.slf4j.simpleLogger.defaultLogLevel={log_level}",
        f"--class-path={jars}/classes:{jars}/*",
        *arguments,
    ]


def cpu_seconds_of(pid: int | str) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")  # utime and stime


def peak_bytes_of(pid: int) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


def own_ports() -> Iterator[int]:
    """A port is not held until its server is up, so each of pytest's processes has its own, used in turn."""
    share = (int(os.environ.get("PYTEST_XDIST_WORKER", "-1").removeprefix("gw")) + 1) % 8
    ports = range(15_000 + 2000 * share, 17_000 + 2000 * share)
    return itertools.cycle(random.SystemRandom().sample(ports, len(ports)))


PORTS = own_ports()


def free_port() -> int:
    """Below the range that outgoing connections draw from, so it stays free while a server restarts."""
    while True:
        port = next(PORTS)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def write_properties(path: Path, settings: Mapping[str, object]) -> Path:
    path.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    return path


class Process:
    """Writes to `log`.out and `log`.err. A measured process can only be waited for or killed."""

    def __init__(
        self,
        command: Command,
        log: Path,
        *,
        cwd: Path | None = None,
        environment: Mapping[str, str] | None = None,
        measured: bool = False,
    ) -> None:
        self.name = " ".join([Path(str(command[0])).name, *map(str, command[1:])])
        self._log = log
        with log.with_suffix(".out").open("wb") as out, log.with_suffix(".err").open("wb") as err:
            self._child = subprocess.Popen(
                tethered(recording_usage(command, log.with_suffix(".usage")) if measured else command),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                cwd=cwd,
                env={**os.environ, **(environment or {})},
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def exit_code(self) -> int | None:
        return self._child.poll()

    @property
    def stdout(self) -> str:
        return self._log.with_suffix(".out").read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self._log.with_suffix(".err").read_text(errors="replace")

    @property
    def usage(self) -> Usage:
        cpu, wall, peak = self._log.with_suffix(".usage").read_text().split()
        return Usage(float(cpu), float(wall), int(peak))

    def describe(self) -> str:
        return f"$ {self.name} (exit code {self.exit_code})\n{self.stdout[-2000:]}{self.stderr[-4000:]}"

    def finish(self, expect: int = 0, seconds: float = 2 * PATIENCE_SECONDS) -> Self:
        try:
            self._child.wait(seconds)
        except subprocess.TimeoutExpired:
            self.kill()
            raise TimeoutError(f"still running after {seconds:.0f} s: {self.describe()}") from None
        if self.exit_code != expect:
            raise AssertionError(f"expected exit code {expect}: {self.describe()}")
        return self

    def wait_until[T](
        self, what: str, condition: Callable[[], T | None], seconds: float = PATIENCE_SECONDS
    ) -> T:
        """Fails at once if the process ends first."""

        def while_running() -> T | None:
            if self.exit_code is not None:
                raise AssertionError(f"ended before {what}: {self.describe()}")
            return condition()

        return wait_until(what, while_running, seconds)

    def terminate(self, expect: int = 0) -> Self:
        self._child.terminate()
        return self.finish(expect)

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def hang_up(self) -> None:
        os.kill(self.pid, signal.SIGHUP)

    def freeze(self) -> None:
        self._child.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._child.send_signal(signal.SIGCONT)
