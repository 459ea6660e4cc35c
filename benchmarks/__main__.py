"""python -m benchmarks [NAME ...]. Each runs in a fresh process; keep the machine idle."""

import subprocess
import sys

DEFAULT = (
    *("trainer", "perturbation", "inlp", "peer"),
    *("encoding", "audit", "fit", "serving", "gpu"),
)

if __name__ == "__main__":
    failed = []
    for name in sys.argv[1:] or DEFAULT:
        print(f"\n== {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
