"""`features.cluster`, against a real scheduler and worker processes on loopback."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
import soundfile
from distributed import Client, LocalCluster
from joblib import delayed

from naghma.errors import NaghmaError, SettingsError
from naghma.features import cache, cluster
from naghma.features.stored import arrays_path, frames_path
from naghma.features.workers import workers
from naghma.settings.features import Features as Settings
from naghma.settings.sections import Settings as AllSettings
from naghma.store import content_key, store_folder

PLAIN = Settings(pretrained="none", speech="off")
LOOPBACK = "127.0.0.1"


def on(address):
    return PLAIN.model_copy(update={"cluster": address})


@contextmanager
def running_scheduler():
    options = {"host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0", "protocol": "tcp://", "scheduler_port": 0}
    with LocalCluster(n_workers=0, processes=False, scheduler_kwargs={"dashboard": False}, **options) as local:
        yield local


@contextmanager
def running_worker(address, name, folder):
    options = [
        "--nthreads=1",
        "--no-nanny",
        "--no-dashboard",
        f"--host={LOOPBACK}",
        f"--dashboard-address={LOOPBACK}:0",
    ]
    command = [sys.executable, "-m", "distributed.cli.dask_worker", address, f"--name={name}", *options]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "DASK_TEMPORARY_DIRECTORY": str(folder)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A scheduler's address, and the processes of its two workers."""
    with ExitStack() as stack:
        address, folder = stack.enter_context(running_scheduler()).scheduler_address, tmp_path_factory.mktemp("dask")
        processes = [stack.enter_context(running_worker(address, name, folder)) for name in "ab"]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, processes


def recordings(folder, count):
    paths = [folder / f"{number}.wav" for number in range(count)]
    for number, path in enumerate(paths):
        soundfile.write(path, np.random.default_rng([number, *bytes(folder)]).uniform(-0.5, 0.5, 8000 + number), 16_000)
    return {content_key(path): path for path in paths}


def test_the_work_of_a_lost_worker_is_done_by_the_other(pair, tmp_path, monkeypatch):
    (address, processes), paths, folder = pair, recordings(tmp_path, 40), cache.cache_folder(PLAIN)
    (tmp_path / "text.wav").write_text("no sound")
    # Whoever opens a named pipe waits there, so one worker is sure to be in the middle of a task when it is killed.
    key, sound = list(paths)[-1], list(paths.values())[-1].rename(tmp_path / "aside.wav")
    os.mkfifo(paths[key])
    monkeypatch.setattr(cache, "extract_together", None)
    with ThreadPoolExecutor(1) as pool, Client(address, set_as_default=False) as client:
        result = pool.submit(cache.fill_cache, paths | {"text": tmp_path / "text.wav"}, on(address))
        with paths[key].open("wb"):
            while len(busy := [worker for worker, tasks in client.processing().items() if tasks]) != 1:
                time.sleep(0.05)
            sound.replace(paths[key])
            lost = processes["ab".index(client.scheduler_info()["workers"][busy[0]]["name"])]
            assert not arrays_path(folder, key).exists()
            lost.kill()
            lost.wait()
        assert list(result.result(timeout=120)) == ["text"]

    monkeypatch.undo()
    monkeypatch.setenv("NAGHMA_STORE", str(tmp_path / "alone"))
    assert cache.fill_cache(paths, PLAIN) == {}
    for key in paths:
        for place in (arrays_path, frames_path):
            assert place(folder, key).read_bytes() == place(cache.cache_folder(PLAIN), key).read_bytes()


def test_workers_with_another_store_are_refused(pair, tmp_path, monkeypatch):
    monkeypatch.setenv("NAGHMA_STORE", str(tmp_path / "mine"))
    with pytest.raises(SettingsError, match="does not share this store; set NAGHMA_STORE"):
        cache.fill_cache(recordings(tmp_path, 1), on(pair[0]))


def test_workers_with_other_code_are_refused(pair, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_CODE", ["errors.py"])
    with pytest.raises(SettingsError, match="has another version of naghma"):
        cache.fill_cache(recordings(tmp_path, 1), on(pair[0]))


def test_a_recording_that_workers_cannot_see_is_an_error_and_not_a_skip(pair, tmp_path, monkeypatch):
    paths = recordings(tmp_path, 1)
    monkeypatch.setattr(cache, "workers", lambda *options: (tmp_path / "0.wav").unlink() or workers(*options))
    with pytest.raises(SettingsError, match=r"cannot read .*0\.wav; mount the archive"):
        cache.fill_cache(paths, on(pair[0]))


def test_a_task_that_dask_gives_up_does_not_hang(tmp_path):
    with running_scheduler() as local, running_worker(local.scheduler_address, "a", tmp_path):
        local.scheduler.allowed_failures = 0
        with pytest.raises(NaghmaError, match="the cluster gave up"), workers(1, local.scheduler_address) as parallel:
            list(parallel([delayed(os._exit)(1)]))


def test_a_missing_scheduler_worker_or_extra_is_named(tmp_path, monkeypatch):
    paths = recordings(tmp_path, 1)
    monkeypatch.setattr(cluster, "WORKERS_S", 0.2)
    with running_scheduler() as local, pytest.raises(SettingsError, match="no worker joined tcp://"):
        cache.fill_cache(paths, on(local.scheduler_address))
    monkeypatch.setattr(cluster, "CONNECT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind((LOOPBACK, 0))
        address = f"tcp://{LOOPBACK}:{deaf.getsockname()[1]}"
        with pytest.raises(SettingsError, match=f"no Dask scheduler answers at {address}"):
            cache.fill_cache(paths, on(address))
        monkeypatch.delitem(sys.modules, cluster.__name__)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(SettingsError, match=r"naghma\[dask\]"):
            cache.fill_cache(paths, on(address))


def test_the_cluster_is_in_no_key_and_no_saved_settings():
    assert cache.cache_folder(on("tcp://somewhere:8786")) == cache.cache_folder(PLAIN)
    assert "somewhere" not in AllSettings(features=on("tcp://somewhere:8786")).model_dump_json()


def test_cache_folders_that_have_long_been_unused_are_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("NAGHMA_STORE", str(tmp_path))
    mine, hours = cache.cache_folder(PLAIN), [1, 2, 3, 4, 5, 30, 900]
    for folder, age in [(mine, 9000), *((store_folder("features", str(age)), age) for age in hours)]:
        (folder / "key.frames").touch()
        os.utime(folder, (time.time() - 3600 * age,) * 2)
    cache.fill_cache({}, PLAIN)
    assert {path.name for path in mine.parent.iterdir()} == {mine.name, "1", "2", "3", "4", "5"}
