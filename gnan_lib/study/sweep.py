"""Train whichever runs a store lacks."""

import threading
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from uuid import uuid4

from filelock import FileLock, Timeout

from gnan_lib.errors import StudyError
from gnan_lib.study.execute import TIMED
from gnan_lib.study.meter import Meter, clock
from gnan_lib.study.spec import Runner, RunSpec
from gnan_lib.study.store import Store
from gnan_lib.study.workers import Worker, cluster_workers, local_workers
from gnan_lib.training import progress


def forecast(specs: Sequence[RunSpec], store: Store, device: str, workers: int) -> str:
    """How many runs are missing and, from like runs on record, about how long they will take."""
    kinds = {(spec.task, spec.dataset, spec.method): spec for spec in specs}
    typical = {kind: store.typical_seconds(spec, device) for kind, spec in kinds.items()}
    known = [s for spec in specs if (s := typical[spec.task, spec.dataset, spec.method])]
    text = f"Runs to train: {len(specs)}, {workers} at a time."
    if not known:
        return f"{text} No like run on a {device} device says how long they take."
    share = "They" if len(known) == len(specs) else f"The {len(known)} with a like run on record"
    return f"{text} {share} should take about {clock(sum(known) / workers)}."


class _Sweep:
    """A queue of runs that several workers, and other sweeps on the same store, draw from."""

    def __init__(self, specs: Sequence[RunSpec], store: Store, meter: Meter) -> None:
        self.queue = deque(specs)
        self.store = store
        self.meter = meter
        self.failures: dict[RunSpec, Exception] = {}
        self.stopped = threading.Event()

    def drain(self, worker: Worker) -> None:
        while not self.stopped.is_set():
            try:
                spec = self.queue.popleft()
            except IndexError:
                return
            try:
                # The system releases this lock when its holder dies, so none is ever stale.
                with FileLock(self.store.folder / ".locks" / spec.key, timeout=0.05):
                    self._run(spec, worker)
            except Timeout:  # Another sweep has it; look again later.
                self.queue.append(spec)

    def _run(self, spec: RunSpec, worker: Worker) -> None:
        failure = ""
        if not self.store.find(spec):
            self.meter.running[spec] = getattr(worker, "position", progress.position)
            try:
                record = worker(spec)
            except Exception as error:
                if self.stopped.is_set():
                    return
                self.failures[spec] = error
                failure = f"FAILED ({type(error).__name__}: {error})"
            else:
                self.store.put(record)
            del self.meter.running[spec]
        self.meter.finished(spec, failure)


def sweep(
    specs: Iterable[RunSpec],
    store: Store,
    *,
    device: str = "auto",
    workers: int | None = None,
    scheduler: str | None = None,
    runner: Runner | None = None,
) -> None:
    """Train the runs that ``store`` lacks, keeping each as it ends.

    Args:
        store: If it leaves out the published records, models cached earlier are left out too.
        workers: Runs at a time. By default one a core, or a few a GPU.
        scheduler: The address of a Dask scheduler whose workers do the training.
        runner: What to call in place of each task's own. It is sent to the workers.

    Raises:
        StudyError: If any run failed, once all the others have finished.
    """
    missing = [spec for spec in dict.fromkeys(specs) if not store.find(spec)]
    if not missing:
        return
    if not scheduler and (timed := [spec for spec in missing if spec.task == TIMED]):
        # These come last and alone: a run beside one can make it ten times as slow.
        untimed = [spec for spec in missing if spec.task != TIMED]
        sweep(untimed, store, device=device, workers=workers, runner=runner)
        missing, workers = timed, 1
    options = {"afresh": "" if store.published else uuid4().hex, "runner": runner}
    pool: AbstractContextManager[list[Worker]]
    if scheduler:
        pool = cluster_workers(scheduler, device, workers, **options)
    else:
        from gnan_lib.training.runtime import resolve_device

        device = str(resolve_device(device))
        pool = local_workers(missing, device, workers, **options)

    meter = Meter(len(missing))
    for file in (file for spec in missing for file in store.files(spec)):
        meter.say(f"{file} is damaged, so its run is trained again.")
    job = _Sweep(missing, store, meter)
    # The pool closes first, which is what frees threads that wait on a run after Ctrl-C.
    with ThreadPoolExecutor(len(missing)) as threads, pool as places, meter.shown():
        meter.say(forecast(missing, store, device.split(":")[0], len(places)))
        try:
            others = [threads.submit(job.drain, place) for place in places[1:]]
            job.drain(places[0])
            for other in others:
                other.result()
        finally:
            job.stopped.set()

    if job.failures:
        causes: dict[str, RunSpec] = {str(error): spec for spec, error in job.failures.items()}
        listing = "\n".join(f"- {spec}: {cause}" for cause, spec in causes.items())
        raise StudyError(
            f"{len(job.failures)} of {len(missing)} runs failed; the others are kept.\n{listing}"
        ) from next(iter(job.failures.values()))
