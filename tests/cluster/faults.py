"""Makes a worker fail at a chosen moment of a job."""

import os
import signal
import subprocess

from distributed import WorkerPlugin

# The moment at which another worker's call arrives.
CALL = "call"


class Fault(WorkerPlugin):
    """Strikes the first worker that starts a task of the step, and writes its host to `marker`.

    It is killed, or with `seconds` its link goes down for that long.
    """

    name = "fault"

    def __init__(self, marker, step, seconds):
        self.marker, self.step, self.seconds = marker, step, seconds

    def setup(self, worker):
        self.worker, self.handle = worker, worker.handlers["bufferkdtree_call"]

        async def handle(request):
            self.strike()
            return await self.handle(request)

        if self.step == CALL:
            worker.handlers["bufferkdtree_call"] = handle

    def teardown(self, worker):
        worker.handlers["bufferkdtree_call"] = self.handle

    def transition(self, key, start, finish, **_):
        if finish == "executing" and self.step != CALL and self.step in str(key):
            self.strike()

    def strike(self):
        try:
            with self.marker.open("x") as marker:
                marker.write(self.worker.ip)
        except FileExistsError:
            return
        if self.seconds is None:
            os.kill(os.getpid(), signal.SIGKILL)
        subprocess.run(["ip", "link", "set", "eth0", "down"], check=True)
        subprocess.Popen(["sh", "-c", f"sleep {self.seconds}; ip link set eth0 up"])
