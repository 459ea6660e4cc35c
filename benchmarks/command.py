"""Running the `fairpipe` command as a user would, and measuring it."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Measured:
    seconds: float
    gigabytes: float  # peak resident memory, as Linux reports it
    result: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def measured(*arguments: object) -> Measured:
    """A child's peak memory starts from its parent's, so call this while the parent is small."""
    command = [sys.executable, "-m", "fairpipe", *map(str, arguments), "--json"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return Measured(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9, json.loads(output))
