"""A scheduler and three workers as separate hosts, each in a network namespace on one bridge.

The bridge is in this process's namespace, which `make test-cluster` has made for it alone.
"""

import json
import os
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

WORKERS = 3
SUBNET = "10.77.0"
SCHEDULER = f"tcp://{SUBNET}.2:8786"
# A worker that is silent for this long is dropped, at the latest after twice as long.
WORKER_TTL = 10
SETTINGS = {
    "DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": f"{WORKER_TTL}s",
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "5s",
    "DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "11s",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
}


def ip(command, host=None):
    inside = ["nsenter", "--net", f"--target={host.pid}"] if host else []
    return subprocess.check_output([*inside, "ip", *command.split()], text=True)


class Hosts:
    def __init__(self, folder):
        if any(link.get("addr_info") for link in json.loads(ip("-json address"))):
            raise RuntimeError("these tests need an empty network namespace: run make test-cluster")
        self._folder, self._numbers, self._processes = folder, count(2), {}
        self.client = None
        ip("link set lo up")
        ip("link add name bridge0 type bridge")
        ip(f"address add {SUBNET}.1/24 dev bridge0")
        ip("link set bridge0 up")
        self._scheduler = self._start("dask_scheduler", "--port=8786")

    def _start(self, program, *arguments):
        """Runs one of Dask's programs on a new host, and returns the host's address."""
        number = next(self._numbers)
        address, python = f"{SUBNET}.{number}", [sys.executable, "-m", f"distributed.cli.{program}"]
        # It starts once its link is up.
        waiting = ["unshare", "--net", "sh", "-c", 'echo; read _; exec "$@" >&2', "sh"]
        with (self._folder / f"{program}-{number}.log").open("w") as log:
            host = subprocess.Popen(
                [*waiting, *python, f"--host={address}", "--no-dashboard", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | SETTINGS | {"PYTHONPATH": _import_path()},
            )
        self._processes[address] = host
        host.stdout.readline()
        ip(f"link add name port{number} type veth peer name eth0 netns {host.pid}")
        ip(f"link set port{number} master bridge0 up")
        for command in "link set lo up", f"address add {address}/24 dev eth0", "link set eth0 up":
            ip(command, host)
        host.stdin.close()
        host.stdout.close()
        return address

    def workers(self):
        """The hosts of the workers that the scheduler knows, by their IP address."""
        known = self.client.scheduler_info(n_workers=-1)["workers"].values()
        return {worker["host"]: self._processes[worker["host"]] for worker in known}

    def restore(self):
        """Ends the workers that the scheduler has dropped, and starts others in their place."""
        alive = self.workers()
        for address in set(self._processes) - {self._scheduler, *alive}:
            self._end(address)
        for _ in range(WORKERS - len(alive)):
            options = "--no-nanny", "--nthreads=1", f"--local-directory={self._folder}"
            self._start("dask_worker", SCHEDULER, *options)
        self.client.wait_for_workers(WORKERS, timeout=120)

    def wait_until_idle(self):
        """Fails unless the scheduler forgets all tasks, and all who wanted them."""

        def left(dask_scheduler):
            holders = [name for name in dask_scheduler.clients if "bufferkdtree" in name]
            return [*map(str, dask_scheduler.tasks), *holders]

        deadline = time.monotonic() + 60
        while names := self.client.run_on_scheduler(left):
            assert time.monotonic() < deadline, names
            time.sleep(0.1)

    def close(self):
        for address in list(self._processes):
            self._end(address)

    def _end(self, address):
        host = self._processes.pop(address)
        host.kill()
        host.wait()


def _import_path():
    return os.pathsep.join([str(Path(__file__).parent), *filter(None, sys.path)])
