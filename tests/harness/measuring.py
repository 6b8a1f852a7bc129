"""Usage: measuring.py USAGE_FILE PROGRAM [ARGUMENT...]

Runs PROGRAM and writes to USAGE_FILE what it used. Linux starts a process's peak memory at the size of
whatever forked it, so only a small parent can measure it.
"""

import os
import signal
import sys
import time
from typing import NoReturn


def become(command: list[str]) -> NoReturn:
    # Python ignores these, and a program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execvp(command[0], command)


def measure(command: list[str], usage_file: str) -> NoReturn:
    began = time.monotonic()
    child = os.fork()
    if child == 0:
        become(command)
    _, status, usage = os.wait4(child, 0)
    with open(usage_file, "w") as file:  # noqa: PTH123 - importing pathlib would grow this process
        print(usage.ru_utime + usage.ru_stime, time.monotonic() - began, usage.ru_maxrss * 1024, file=file)
    code = os.waitstatus_to_exitcode(status)
    sys.exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    measure(sys.argv[2:], sys.argv[1])
