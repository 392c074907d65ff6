"""Whatever happens to a process, there is one message, no orphan, and a study that resumes."""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from _panels import SWITCH, switching
from distributed import LocalCluster

import iohmm_evac as ie

if not hasattr(signal, "SIGKILL"):
    pytest.skip("these tests send POSIX signals", allow_module_level=True)

RESULT = {"estimate": 0, "se": 1, "ci_lower": -1, "ci_upper": 1}
LOG = Path("study/replications.jsonl")
STUDY = "validate --fit fit --input a.parquet --start truth --output study"


def until(condition):
    for _ in range(6_000):
        if condition():
            return
        time.sleep(0.02)
    raise TimeoutError


def logged():
    return LOG.read_bytes().count(b"\n") - 1 if LOG.exists() else 0


@pytest.fixture
def start(run):
    """Start Python with some arguments, in a folder with a fit. All of it is killed afterwards."""
    switching(30).to_parquet("a.parquet")
    ie.save_fit(ie.fit("a.parquet", SWITCH), "fit")
    started = []

    def python(*arguments):
        options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        started.append(psutil.Popen([sys.executable, *arguments], **options))
        return started[-1]

    yield python
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def long_study(start, where):
    code = "from iohmm_evac.parallel import dask as scheduler; scheduler.PATIENCE = 5\n"
    code += "import sys; from iohmm_evac.cli.main import main; sys.exit(main())"
    return start("-c", code, *f"{STUDY} --replications 3000 {where}".split())


def assert_one_message(process, run, status, message):
    err = process.communicate(timeout=120)[1]
    lines = [line for line in err.splitlines() if line.strip()]
    assert process.returncode == status and len(lines) == 1 and message in lines[0], err
    count = logged() + 2
    assert run(f"{STUDY} --replications {count} --workers 1")[0] == 0
    assert ie.load_study("study").failures.empty and logged() >= count


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL, signal.SIGINT])
@pytest.mark.full
def test_workers_end_with_their_parent(how, start, run):
    parent = long_study(start, "--workers 2")
    until(lambda: logged() > 5)
    assert "another run is writing" in run(f"{STUDY} --replications 2")[2]
    children = parent.children(recursive=True)
    os.killpg(parent.pid, how) if how == signal.SIGINT else parent.send_signal(how)

    def ended(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() == psutil.STATUS_ZOMBIE
        return True

    assert len(children) >= 2
    until(lambda: all(map(ended, children)))
    if how != signal.SIGKILL:
        assert_one_message(parent, run, 128 + how, "ted")


def test_a_killed_worker(start, run):
    parent = long_study(start, "--workers 2")
    until(lambda: logged() > 5)
    max(parent.children(), key=lambda child: child.memory_info().rss).kill()
    assert_one_message(parent, run, 2, "a worker process was killed")


def cluster(start, prelude=""):
    """A scheduler, its address, and a worker that first runs `prelude`."""
    local = ["--host", "127.0.0.1", "--no-dashboard"]
    ports = ["--port", "0", "--dashboard-address", "127.0.0.1:0"]
    scheduler = start("-m", "distributed.cli.dask_scheduler", *local, *ports)
    address = next(line for line in scheduler.stderr if "Scheduler at" in line).split()[-1]
    return scheduler, address, add_worker(start, address, prelude)


def add_worker(start, address, prelude):
    code = f"import sys; {prelude}\nfrom distributed.cli.dask_worker import main; main()"
    options = ["--host", "127.0.0.1", "--no-dashboard", "--nthreads", "1", "--no-nanny"]
    worker = start("-c", code, address, *options)
    assert any("Registered to" in line for line in worker.stderr)
    return worker


@pytest.mark.parametrize(
    ("victim", "how", "message"),
    [
        (0, signal.SIGKILL, "lost the Dask scheduler"),
        (0, signal.SIGSTOP, "lost the Dask scheduler"),
        (2, signal.SIGKILL, "all the workers"),
    ],
)
@pytest.mark.full
def test_a_lost_cluster(victim, how, message, start, run):
    parts = cluster(start)
    parent = long_study(start, f"--scheduler {parts[1]}")
    until(lambda: logged() > 5)
    parts[victim].send_signal(how)
    assert_one_message(parent, run, 2, message)


@pytest.mark.parametrize(
    ("prelude", "message"),
    [
        ("sys.modules['iohmm_evac'] = None", "lacks the package iohmm_evac"),
        ("import iohmm_evac; iohmm_evac.__version__ = '0.9'", "has iohmm-evac 0.9"),
    ],
)
@pytest.mark.parametrize("joins_late", [False, True])
@pytest.mark.full
def test_a_worker_without_our_version(prelude, message, joins_late, start, run):
    address = cluster(start, "" if joins_late else prelude)[1]
    parent = long_study(start, f"--scheduler {address}")
    if joins_late:
        until(lambda: logged() > 5)
        add_worker(start, address, prelude)
    assert_one_message(parent, run, 2, message)


@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.ENOMEM, "no memory")])
def test_running_out_of_memory_is_not_a_failed_replication(error, tmp_path):
    calls, options = [], {"replications": 4, "workers": 1, "checkpoint": tmp_path / "log"}

    def estimate(data):
        calls.append(data)
        if len(calls) == 3:
            raise error
        return RESULT

    with pytest.raises(MemoryError, match="2 replications are kept"):
        ie.run_monte_carlo(id, estimate, 0, **options)
    assert ie.run_monte_carlo(id, estimate, 0, **options).failures.empty and len(calls) == 5


def test_an_encoding_that_lacks_a_character(tmp_path):
    ie.save_fit(ie.fit(switching(30), SWITCH.replace(states=["<65", "≥65"])), tmp_path)
    command = [
        Path(sys.executable).parent / "iohmm-evac",
        "report",
        "fit-summary",
        "--fit",
        tmp_path,
    ]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert rb"mu[y,\u226565]" in subprocess.check_output(command, env=env)


def test_a_replication_that_kills_its_workers():
    options = {"dashboard_address": None, "scheduler_kwargs": {"allowed_failures": 0}}
    own = LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", **options)
    with own, pytest.raises(ie.InputError, match="killed each worker"):
        ie.run_monte_carlo(
            lambda _: os._exit(1), id, 0, replications=2, scheduler=own.scheduler_address
        )


_SLOW_FEEDER = """
import importlib, threading, time
from loky.backend import queues
from iohmm_evac.parallel.replication import run_locally

def slowly(function, seconds):
    def slow(*arguments):
        function(*arguments)
        time.sleep(seconds if threading.current_thread().daemon else 0)
    return slow

queues.Queue._feed = staticmethod(slowly(queues.Queue._feed, 0.2))
locks = importlib.import_module("loky.backend.synchronize")
locks.sem_unlink = slowly(locks.sem_unlink, 0.4)
results = run_locally(lambda index: {}, range(8), 2)
"""


@pytest.mark.parametrize("ending", ["list(results)", "next(results); results.close()"])
def test_the_queue_is_tidied_before_the_process_ends(ending):
    """With the queue's thread slowed, Python would exit while it was freeing a lock."""
    code = f"{_SLOW_FEEDER}{ending}\ntime.sleep(0.5)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
