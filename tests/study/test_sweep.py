import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
import toy_runs
from toy_runs import specs, started, wait_until

from gnan_lib.errors import StudyError
from gnan_lib.study import workers
from gnan_lib.study.experiments.gnan import node_classification
from gnan_lib.study.results import runs_of
from gnan_lib.study.store import Store
from gnan_lib.study.sweep import forecast, sweep


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setattr(workers, "execute", toy_runs.execute)
    monkeypatch.setenv("PYTHONPATH", str(Path(toy_runs.__file__).parent), prepend=os.pathsep)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store", published=False)


@contextmanager
def launch(folder, count, waits_from):
    command = [sys.executable, toy_runs.__file__, folder, count, waits_from]
    with subprocess.Popen(
        map(str, command), start_new_session=True, stderr=subprocess.PIPE
    ) as process:
        try:
            yield process
        finally:
            process.kill()  # Or a failed test would wait for it for ever.


def running(process_id):
    try:
        return psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_failures_are_reported_and_the_other_runs_kept(toy, store, tmp_path):
    runs = specs(tmp_path, 8, raises=1, dies=2)
    with pytest.raises(StudyError, match="2 of 8 runs failed") as failure:
        sweep(runs, store, device="cpu", workers=2)
    assert "bad luck" in str(failure.value)
    assert "process died" in str(failure.value)
    assert [run.seed for run in runs if not store.find(run)] == [1, 2]


@pytest.mark.parametrize("how", ["ctrl-c", "kill -9"])
def test_an_interrupted_sweep_keeps_finished_runs_and_resumes(how, toy, store, tmp_path):
    runs = specs(tmp_path, 7, waits_from=3)
    with launch(tmp_path, 7, 3) as process:
        wait_until(lambda: len(started(tmp_path)) == 5)
        if how == "ctrl-c":
            os.killpg(process.pid, signal.SIGINT)
        else:
            process.kill()
        assert process.wait(60) != 0
        wait_until(lambda: not any(running(worker) for _, worker in started(tmp_path)))
    assert [run.seed for run in runs if store.get(run)] == [0, 1, 2]
    (tmp_path / "go").touch()
    sweep(runs, store, device="cpu")
    assert sorted(seed for seed, _ in started(tmp_path)) == [0, 1, 2, 3, 3, 4, 4, 5, 6]
    assert all(map(store.get, runs))


def test_two_sweeps_share_a_store_and_repeat_nothing(store, tmp_path):
    with launch(tmp_path, 9, 0) as first, launch(tmp_path, 9, 0) as second:
        wait_until(lambda: len(started(tmp_path)) == 4)
        (tmp_path / "go").touch()
        assert first.wait(60) == second.wait(60) == 0
    assert sorted(seed for seed, _ in started(tmp_path)) == list(range(9))
    assert all(map(store.get, specs(tmp_path, 9, waits_from=0)))


def test_a_truncated_record_is_trained_again_beside_stray_files(toy, store, tmp_path, capsys):
    runs = specs(tmp_path, 2)
    for run in runs:
        store.put(toy_runs.execute(run, "cpu"))
    file = store.find(runs[1])
    file.write_bytes(file.read_bytes()[:50])
    file.with_name("._x.json").write_bytes(b"\0\5\26\7")
    sweep(runs, store, device="cpu")
    assert [seed for seed, _ in started(tmp_path)] == [0, 1, 1]
    assert store.get(runs[1]).metrics == {"score": 1}
    assert f"{file} is damaged" in capsys.readouterr().err


def afresh_names(runs, store, **options):
    sweep(runs, store, device="cpu", **options)
    return {store.get(run).details["afresh"] for run in runs}


def test_each_sweep_afresh_gives_all_its_processes_one_name_of_its_own(toy, store, tmp_path):
    runs = specs(tmp_path, 5)
    (first,), (second,) = afresh_names(runs[:3], store, workers=2), afresh_names(runs[3:4], store)
    assert len({first, second, ""}) == 3
    assert afresh_names(runs[4:], Store(store.folder)) == {""}


def test_the_limit_that_we_lift_is_still_lokys():
    assert workers.loky.process_executor._MAX_MEMORY_LEAK_SIZE < workers.BYTES_PER_RUN


def test_forecast_uses_like_runs(store, tmp_path):
    done, *missing = specs(tmp_path, 241)
    assert "No like run" in forecast(missing, store, "cpu", 2)
    store.put(toy_runs.execute(done, "cpu"))
    assert forecast(missing, store, "cpu", 2).endswith(
        "2 at a time. They should take about 0:01:00."
    )


def test_timed_runs_come_last_and_one_at_a_time(toy, store, tmp_path):
    runs = specs(tmp_path, 10)
    runs[:6] = [replace(run, task="node-density") for run in runs[:6]]
    sweep(runs, store, device="cpu", workers=2)
    seeds, processes = zip(*started(tmp_path)[4:], strict=True)
    assert (seeds, len(set(processes))) == (tuple(range(6)), 1)


def test_each_gpu_gets_several_workers(monkeypatch, tmp_path):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 3)
    with workers.local_workers(specs(tmp_path, 20), "cuda", 6) as places:
        assert [place.device for place in places] == ["cuda:0", "cuda:1", "cuda:2"] * 2


@pytest.fixture
def cluster(request):
    distributed = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    limit = getattr(request, "param", 0)
    with distributed.LocalCluster(n_workers=2, memory_limit=limit, **options) as local:
        yield local.scheduler_address


def test_killing_a_cluster_worker_loses_and_duplicates_nothing(toy, cluster, store, tmp_path):
    runs, written, put = specs(tmp_path, 8, waits_from=2), [], store.put
    store.put = lambda record: (written.append(record.spec.seed), put(record))

    def kill_one():
        wait_until(lambda: any(seed >= 2 for seed, _ in started(tmp_path)))
        os.kill(next(worker for seed, worker in started(tmp_path) if seed >= 2), signal.SIGKILL)
        (tmp_path / "go").touch()

    threading.Thread(target=kill_one, daemon=True).start()
    sweep(runs, store, device="cpu", scheduler=cluster)
    assert sorted(written) == list(range(8))
    assert len(started(tmp_path)) > 8


@pytest.mark.parametrize("cluster", ["1GB"], indirect=True)
def test_a_cluster_with_little_memory_is_warned_of_and_trains_afresh(toy, cluster, store, tmp_path):
    with pytest.warns(UserWarning, match=r"1\.0 GB.*--memory-limit 0"):
        (name,) = afresh_names(specs(tmp_path, 4), store, scheduler=cluster)
    assert name


@pytest.mark.parametrize(("threads", "side_by_side"), [(1, True), (8, False)])
def test_a_machines_cluster_workers_take_turns_at_runs_that_use_every_core(
    threads, side_by_side, tmp_path, monkeypatch
):
    monkeypatch.setenv("GNAN_DATA", str(tmp_path))
    monkeypatch.setattr(workers, "threads_for", lambda spec: threads)
    both = threading.Barrier(2, timeout=60 if side_by_side else 0.3)
    with ThreadPoolExecutor(2) as pool:
        runs = [
            pool.submit(workers._in_turn, lambda *_: both.wait(), spec, "cpu")
            for spec in specs(tmp_path, 2)
        ]
    assert [run.exception() for run in runs].count(None) == 2 * side_by_side
    assert both.broken != side_by_side


def test_a_clusters_records_equal_a_local_sweeps(cluster, store, tmp_path, needs_data):
    needs_data("WebKB")
    runs = runs_of(node_classification("quick", "texas", "gnan-k,gcn", settings={"max_epochs": 5}))
    local = Store(tmp_path / "local", published=False)
    sweep(runs, store, device="cpu", scheduler=cluster)
    for run in runs:
        sweep([run], local, device="cpu")
        here, there = (replace(each.get(run), seconds=0, environment={}) for each in (local, store))
        assert here == there
