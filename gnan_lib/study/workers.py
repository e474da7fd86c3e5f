"""Places to run: local processes, or a Dask cluster. Each takes a spec and returns its record."""

import os
import signal
import socket
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from filelock import FileLock
from joblib import cpu_count
from joblib.externals import loky

from gnan_lib import paths
from gnan_lib.errors import StudyError
from gnan_lib.study.execute import execute, threads_for
from gnan_lib.study.spec import RunSpec
from gnan_lib.study.store import Record
from gnan_lib.training import progress

RUNS_PER_GPU = 4
BYTES_PER_RUN = 4 * 10**9
Worker = Callable[[RunSpec], Record]


def _follow_parent(parent_id: int, note: Path) -> None:
    """Leave Ctrl-C to the sweep, tell it our progress, and exit if it is killed outright."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # loky would take a loaded data set for a leak, and restart the process after every few runs.
    # It has no option for this, hence the upper bound on joblib's version.
    loky.process_executor._MAX_MEMORY_LEAK_SIZE = float("inf")

    def watch() -> None:
        # Windows gives an orphan no new parent.
        while os.getppid() == parent_id and psutil.pid_exists(parent_id):
            with suppress(OSError):  # A full disk must not end the watch.
                note.write_text(progress.position(), encoding="utf-8")
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class LocalProcess:
    """A pool of one, so that a run that takes its process down (out of memory, say) fails alone."""

    def __init__(self, device: str, run: Callable[[RunSpec, str], Record], note: Path) -> None:
        self.device, self.run, self._note = device, run, note
        note.touch()
        self._start()

    def _start(self) -> None:
        given = [os.getpid(), self._note]
        self._pool = loky.ProcessPoolExecutor(1, initializer=_follow_parent, initargs=given)
        self._closed = False

    def __call__(self, spec: RunSpec) -> Record:
        try:
            record: Record = self._pool.submit(self.run, spec, self.device).result()
        except loky.BrokenProcessPool:
            if not self._closed:
                self._start()
            raise StudyError("its process died, perhaps for lack of memory") from None
        return record

    def position(self) -> str:
        return self._note.read_text(encoding="utf-8")

    def close(self) -> None:
        self._closed = True
        self._pool.shutdown(kill_workers=True)


@contextmanager
def local_workers(
    specs: Sequence[RunSpec], device: str, count: int | None, **options: Any
) -> Iterator[list[Worker]]:
    """One process a core, as memory allows; with ``device="cuda"``, a few on each GPU.

    Args:
        options: For :func:`execute`.
    """
    devices = [device]
    fitting = max(1, psutil.virtual_memory().available // BYTES_PER_RUN)
    if device == "cuda":
        import torch

        devices = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if device.startswith("cuda"):
        default = min(RUNS_PER_GPU * len(devices), cpu_count())
    else:
        default = cpu_count() // max(map(threads_for, specs))
    if len(specs) == 1:  # Starting a process would cost more than many a run.
        yield [partial(execute, device=device, **options)]
        return
    with ExitStack() as stack:
        workers: list[Worker] = []
        notes = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        for index in range(min(count or min(default, fitting), len(specs))):
            run, note = partial(execute, **options), Path(notes, str(index))
            process = LocalProcess(devices[index % len(devices)], run, note)
            stack.callback(process.close)
            workers.append(process)
        yield workers


def _in_turn(run: Callable[..., Record], spec: RunSpec, device: str) -> Record:
    """On a Dask worker: runs that use every core wait for each other.

    Sharing the cores out instead would make a record depend on how the cluster was started.
    """
    from gnan_lib.training.runtime import resolve_device

    if threads_for(spec) == 1 or resolve_device(device).type != "cpu":
        return run(spec, device)
    # A batch system may give each worker cores of its own.
    first_core = min(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    with FileLock(paths.runs_dir() / ".locks" / f"cores-{socket.gethostname()}-{first_core}"):
        return run(spec, device)


def _memory_limit(dask_worker: Any) -> float:
    return dask_worker.memory_manager.memory_limit or float("inf")


@contextmanager
def cluster_workers(
    address: str, device: str, count: int | None, **options: Any
) -> Iterator[list[Worker]]:
    """Slots on a Dask cluster. Records come back over the connection, so no disk is shared."""
    from distributed import Client, KilledWorker

    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(1)
        threads = client.nthreads()
        if max(threads.values()) > 1:
            raise StudyError(
                "Runs that share a process would share its random numbers. "
                "Start the Dask workers with --nthreads 1."
            )
        if (limit := min(client.run(_memory_limit).values())) < BYTES_PER_RUN:
            warnings.warn(
                f"Dask limits a worker to {limit / 1e9:.1f} GB, and will pause or kill it on a "
                f"large run. Start the workers with --memory-limit 0, one for each "
                f"{BYTES_PER_RUN / 1e9:.0f} GB of memory.",
                stacklevel=1,
            )

        def submit(spec: RunSpec) -> Record:
            future = client.submit(_in_turn, partial(execute, **options), spec, device, pure=False)
            try:
                record: Record = future.result()
            except KilledWorker:
                raise StudyError("every worker that tried it died, perhaps out of memory") from None
            return record

        # Twice as many as there are workers keeps each one's queue full.
        yield [submit] * (count or 2 * len(threads))
