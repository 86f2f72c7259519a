"""Shard heartbeats a second: the reference Prophet beside the real Go server, from one load generator.

    python -m interop.install interop/prophet
    interop/loopback-only python -m benchmarks.prophet_heartbeats

All servers keep their state on disk. They take turns, so that other work on the machine slows each alike.
It still needs a quiet machine: the Go server scans all shards under a lock ten times a second, and starves if it is
descheduled meanwhile.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.prophet_load import WORKLOADS, LoadGenerator
from interop.prophet.installs import MATRIXCUBE
from wireproof_protos.address import Address

AT_LEAST_OF_GO = 1.0
AT_LEAST_OF_SMALL = 0.7


@dataclass
class Contestant:
    name: str
    pid: int
    load: LoadGenerator
    rates: dict[str, list[float]] = field(default_factory=dict)
    cpu_microseconds: dict[str, list[float]] = field(default_factory=dict)

    def measure(self, workload: str, heartbeats: int) -> None:
        cpu, start = _cpu_seconds(self.pid), time.perf_counter()
        sent = self.load.run(workload, heartbeats)
        self.rates.setdefault(workload, []).append(sent / (time.perf_counter() - start))
        self.cpu_microseconds.setdefault(workload, []).append((_cpu_seconds(self.pid) - cpu) * 1e6 / sent)

    def rate(self, workload: str) -> float:
        return statistics.median(self.rates[workload])


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def contestant(name: str, argv: Sequence[str], shards: int) -> Iterator[Contestant]:
    """`argv` lacks only its last word, the state folder."""
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen([*argv, folder], stdout=subprocess.PIPE, text=True) as process,
    ):
        try:
            assert process.stdout
            address = Address.parse(process.stdout.readline().removeprefix("listening on ").strip())
            with contextlib.closing(LoadGenerator(address, shards)) as load:
                start = time.perf_counter()
                load.run("unchanged", shards)
                print(f"{name} recorded {shards:,} new shards in {time.perf_counter() - start:.1f} s", flush=True)
                yield Contestant(f"{name}, {shards:,} shards", process.pid, load)
        finally:
            process.kill()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shards", type=int, default=100_000)
    parser.add_argument("--go-shards", type=int, help="fewer for the Go server, which is slow to record new ones")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    _heading, *routes = Path("/proc/self/net/route").read_text().splitlines()
    if routes:
        parser.error("the real server runs only without a network: start this under interop/loopback-only")

    ours = [sys.executable, "-m", "wireproof", "serve", "prophet", "--address", "127.0.0.1:0", "--state-dir"]
    real = [str(MATRIXCUBE.folder / "server"), "-address", "127.0.0.1:10001", "-dir"]
    with (
        contestant("Go", real, options.go_shards or options.shards) as go,
        contestant("reference", ours, options.shards) as large,
        contestant("reference", ours, options.shards // 10) as small,
    ):
        for workload in WORKLOADS:
            for _ in range(options.rounds):
                for each in (go, large, small):
                    each.measure(workload, options.shards)

    met = True
    for workload in WORKLOADS:
        print(f"\n{workload} statistics, median of {options.rounds} rounds")
        for each in (go, large, small):
            cpu, rates = statistics.median(each.cpu_microseconds[workload]), each.rates[workload]
            spread = f"{min(rates):,.0f} to {max(rates):,.0f}"
            print(f"  {each.name:28} {each.rate(workload):9,.0f} /s ({spread})  {cpu:5.1f} µs of server CPU each")
        for other, least in ((go, AT_LEAST_OF_GO), (small, AT_LEAST_OF_SMALL)):
            ratio = large.rate(workload) / other.rate(workload)
            met &= ratio >= least
            print(f"  {ratio:.2f} times the rate of {other.name} (at least {least})")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
