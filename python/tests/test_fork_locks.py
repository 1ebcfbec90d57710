"""A child that is forked while another thread holds a lock does not wait for that lock."""

import textwrap

import pytest
from support import run_script

# For each lock, `hold` calls `pause` while it holds the lock, and `use` needs the lock.
LOCKS = {
    "a cached attribute": """
        tree = KDTree(points)
        tree._index.copy_points = lambda: pause() or points
        hold = lambda: tree.data
        use = lambda: KDTree(points).data
    """,
    "an import": """
        sys.addaudithook(lambda name, args: name == "import" and args[0] == "tqdm.std" and pause())
        hold = use = lambda: KDTree(points).query(points[:9], progress=True)
    """,
    "tqdm's": """
        from tqdm import tqdm
        def hold():
            with tqdm.get_lock():
                pause()
        use = lambda: KDTree(points).query(points[:9], progress=True)
    """,
    "a Dask worker's": """
        from bufferkdtree.dask import _shard
        def hold():
            with _shard._search_lock:
                pause()
        use = lambda: _shard._search_lock.acquire()
    """,
}
FORK = """
        import signal, threading
        holding, forking = threading.Event(), threading.Event()
        os.register_at_fork(before=forking.set)
        def pause():
            holding.set()
            forking.wait()
        # No switch of threads between the start of the fork and the fork itself, unless it waits.
        sys.setswitchinterval(1000)
        threading.Thread(target=hold).start()
        holding.wait()
        if not os.fork():
            signal.alarm(60)
            use()
            os._exit(0)
        print(os.wait()[1])
"""


@pytest.mark.parametrize("lock", LOCKS.values(), ids=LOCKS)
def test_the_child_does_not_hang(lock):
    assert run_script(textwrap.dedent(lock) + textwrap.dedent(FORK)) == "0"
