"""Runs spread over threads, processes and a cluster, with progress and Ctrl-C."""

import io
import os
import signal
import subprocess
import sys
import threading

import joblib
import numpy as np
import pytest

from bellproof.solvers import bandits
from bellproof.solvers.common import progress as progress_module
from bellproof.solvers.common.progress import Progress
from bellproof.solvers.common.runs import spread


def gather(work, runs=7, block=3, n_jobs=None):
    return list(spread(work, runs, block=block, n_jobs=n_jobs, description="Test", total=runs))


@pytest.mark.parametrize("n_jobs", [None, 1, 2, -1])
def test_blocks_come_back_in_order(n_jobs):
    assert gather(lambda runs, _: list(runs), n_jobs=n_jobs) == [[0, 1, 2], [3, 4, 5], [6]]


def test_two_workers_are_at_work_together():
    meeting = threading.Barrier(2, timeout=30)
    assert sorted(gather(lambda *_: meeting.wait(), runs=6, n_jobs=2)) == [0, 1]


@pytest.mark.parametrize("n_jobs", [0, 1.5, "two"])
def test_a_bad_number_of_workers_is_refused(n_jobs):
    with pytest.raises(ValueError, match="n_jobs is"):
        gather(lambda *_: None, runs=1, n_jobs=n_jobs)


@pytest.mark.parametrize("failing", [0, 3])
def test_an_error_in_one_block_reaches_the_caller_and_stops_the_rest(failing):
    started, stopped = threading.Event(), threading.Event()

    def work(runs, progress):
        if runs.start == failing:
            started.wait(30)
            raise ValueError("diverged")
        started.set()
        try:
            for _ in range(3000):
                progress.advance(0)
                stopped.wait(0.01)
        except InterruptedError:
            stopped.set()

    with pytest.raises(ValueError, match="diverged"):
        gather(work, runs=6, n_jobs=2)
    assert stopped.wait(30)


ENDLESS = """
import signal, sys, time
from bellproof.solvers import bandits
from bellproof.solvers.common.progress import Progress

def announce(self, amount, advance=Progress.advance):
    Progress.advance = advance
    print("working", flush=True)

signal.signal(signal.SIGINT, signal.default_int_handler)
Progress.advance = announce
try:
    bandits.simulate(bandits.UCB1(), bandits.Bernoulli([0.9, 0.6]), 10**12, 4, n_jobs=int(sys.argv[1]))
except KeyboardInterrupt:
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.2)
        if time.process_time() - before < 0.002:
            sys.exit("idle")
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("n_jobs", ["1", "2"])
def test_ctrl_c_stops_every_worker(n_jobs):
    command = [sys.executable, "-c", ENDLESS, n_jobs]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline().startswith("working")
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[1] == "idle\n"
        finally:
            child.kill()


def numbers(policy, n_jobs):
    result = bandits.simulate(policy, bandits.ten_armed_testbed(), 1000, 2000, rng=7, n_jobs=n_jobs)
    return np.concatenate([result.regret, result.stderr, result.reward, result.pulls, result.final_regrets])


@pytest.mark.slow
def test_a_dask_cluster_gives_the_numbers_of_one_worker():
    from distributed import Client, LocalCluster

    class RoundRobin(bandits.Policy):
        def choose(self, memory, stream):
            return memory.plays % len(memory.counts)

    policies = [bandits.UCB1(), RoundRobin()]
    alone = [numbers(policy, 1) for policy in policies]
    np.testing.assert_array_equal(numbers(policies[0], 2), alone[0])
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        assert os.getpid() not in gather(lambda *_: os.getpid())
        np.testing.assert_array_equal([numbers(policy, None) for policy in policies], alone)


@pytest.mark.parametrize(
    ("terminal", "quiet", "shown"), [(True, 0, True), (True, 1e9, False), (False, 0, False)]
)
def test_progress_shows_only_on_a_terminal_and_only_for_long_work(terminal, quiet, shown, monkeypatch):
    stderr = io.StringIO()
    stderr.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stderr)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress_module, "QUIET_SECONDS", quiet - 1)
    with Progress("[bold]Work", 4) as progress:
        progress.advance(3)
    assert ("[bold]Work" in stderr.getvalue() and "75%" in stderr.getvalue()) == shown
    assert bool(stderr.getvalue()) == shown


def test_one_worker_needs_no_joblib(monkeypatch):
    monkeypatch.delitem(sys.modules, "joblib", raising=False)
    blocks = spread(lambda runs, _: runs, 5, block=2, n_jobs=None, description="", total=5)
    assert list(blocks) == [range(2), range(2, 4), range(4, 5)]
    assert "joblib" not in sys.modules
