"""The size of the cluster."""

from dataclasses import dataclass

from distributed import Client


@dataclass(frozen=True)
class Workers:
    """The number of workers, at least 1, and the threads and memory of the smallest."""

    count: int
    threads: int
    # Bytes; None if they have no limit.
    memory: int | None

    @classmethod
    def of(cls, client: Client) -> "Workers":
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        limits = [worker["memory_limit"] for worker in workers if worker["memory_limit"]]
        threads = min((worker["nthreads"] for worker in workers), default=1)
        return cls(max(len(workers), 1), threads, min(limits, default=None))
