"""The program under a memory cap."""

from pathlib import Path

from harness.calve import Calve
from harness.paths import CALVE
from harness.process import Command, Process

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
STACK = 8 * MIB


def capped(memory_limit: int, *arguments: str | int | Path, more_threads: int = 0) -> Command:
    # RLIMIT_DATA also counts pages that are reserved and never touched, so it needs the margin.
    cap = 3 * memory_limit
    if more_threads:
        # The allocator reserves a gibibyte where it can, so only the check of the peak is tight here.
        cap += more_threads * STACK + GIB
    return ["prlimit", f"--data={cap}", f"--stack={STACK}", CALVE, *arguments]


class CappedCalve(Calve):
    """The kernel refuses it memory past a cap, and a command's peak must be within `memory_limit`."""

    memory_limit = 256 * MIB
    more_threads = 0  # Each one's whole stack counts towards the cap, though little of it is ever touched.

    def spawn(self, *arguments: str | int | Path, measured: bool = False) -> Process:
        self.config["memory_limit"] = f"{self.memory_limit // MIB}MiB"
        self.write_config()
        command = capped(self.memory_limit, *arguments, more_threads=self.more_threads)
        log = self.folder / "logs" / f"{len(self.processes):03}"
        self.processes.append(Process(command, log, cwd=self.folder, measured=measured))
        return self.processes[-1]

    def call(self, *arguments: str | int | Path, expect: int = 0) -> Process:
        process = self.spawn(*arguments, measured=True).finish(expect)
        assert process.usage.peak_bytes <= self.memory_limit
        return process
