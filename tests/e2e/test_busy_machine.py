"""Workers beside other programs, within limits, and stopped. How fast they then are is in the benchmarks."""

import os
import signal
import sys
from contextlib import ExitStack

import pytest

import dnn
from dnn._system.resources import usable_cpus, usable_memory
from dnn_client import Client, LimitExceeded
from dnn_server import Server, settings
from tests.e2e.support import DATA
from tests.support import ENDLESS, QUICK, ServerProcess, is_alive, require, same_weights, until

MIB = 2**20
UNIT = "system.slice/dnn.service"


def machine(root, cgroup, files):
    for name, content in {"proc/self/cgroup": cgroup, **{f"sys/fs/cgroup/{n}": c for n, c in files.items()}}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return root


@pytest.mark.parametrize(
    ("cgroup", "files", "is_capped"),
    [
        ("0::/", {"cpu.max": "150000 100000", "memory.max": f"{MIB}"}, True),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, False),
        (f"0::/{UNIT}", {f"{UNIT}/cpu.max": "100000 100000", f"{UNIT}/memory.high": f"{MIB}"}, True),
        (f"0::/{UNIT}", {"system.slice/cpu.max": "50000 100000", "system.slice/memory.max": f"{MIB}"}, True),
        (f"0::/{UNIT}", {"user.slice/cpu.max": "50000 100000", "user.slice/memory.max": f"{MIB}"}, False),
        (
            f"4:memory:/docker/a1\n2:cpu,cpuacct:/{UNIT}\n0::/",
            {
                f"cpu/{UNIT}/cpu.cfs_quota_us": "50000",
                f"cpu/{UNIT}/cpu.cfs_period_us": "100000",
                "memory/memory.limit_in_bytes": f"{MIB}",
            },
            True,
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, False),
    ],
)
def test_every_limit_above_the_process_counts(cgroup, files, is_capped, tmp_path):
    free, root = (usable_cpus(tmp_path), usable_memory(tmp_path)), machine(tmp_path, cgroup, files)
    assert (usable_cpus(root), usable_memory(root)) == ((1, MIB) if is_capped else free)


@pytest.mark.full
def test_jobs_run_together_only_as_far_as_the_memory_goes(monkeypatch):
    monkeypatch.setattr(settings, "usable_memory", lambda: 300 * MIB)
    large = ENDLESS | {"hidden": [1500, 1500], "learning_rate": 1e-6}  # 120 MiB of the 200 for training
    with Server(job_slots=4) as server, Client(server.address) as client:
        with pytest.raises(LimitExceeded, match="has 200 MiB for it"):
            client.train("m", *DATA, hidden=[3000, 3000])
        first = client.train("m", *DATA, **large)
        client.train("small", *DATA, **QUICK).wait()
        second = client.train("m", *DATA, **large)
        until(lambda: first.info().state == "running")
        client.predict("small", DATA[0])
        first.cancel()
        began = next(event.time for event in second.events() if event.type == "started")
        assert began > list(first.events())[-1].time


def test_a_worker_has_a_real_share_of_the_cpu(tmp_path):
    require(sys.platform == "linux", "Linux")
    with ServerProcess(tmp_path) as server:
        next(iter(server.client().train("m", *DATA, **ENDLESS)))
        (worker,) = server.children()
        assert os.sched_getscheduler(worker) == os.SCHED_BATCH
        assert os.getpriority(os.PRIO_PROCESS, worker) <= max(2, os.getpriority(os.PRIO_PROCESS, 0))


@pytest.mark.full
def test_a_stopped_worker_is_replaced_and_its_job_resumes(tmp_path):
    long = {"hidden": [32], "epochs": 100, "batch_size": 4}
    with ServerProcess(tmp_path, "--stall-seconds", 1, "--checkpoint-seconds", 0) as server, server.client() as client:
        job = client.train("m", *DATA, **long)
        next(epoch for epoch in job if epoch.number > 20)
        os.kill(stopped := server.children()[0], signal.SIGSTOP)
        job.wait()
        assert not is_alive(stopped)
        assert ["resumed_after" in event.details for event in job.events() if event.type == "started"] == [
            False,
            True,
        ]
        assert same_weights(client.get_weights("m"), dnn.fit(*DATA, **long).weights)


@pytest.mark.parametrize("has_begun", [True, False])
def test_a_stopped_worker_does_not_outlive_a_killed_server(has_begun, tmp_path):
    with ServerProcess(tmp_path) as server, ExitStack() as stack:
        job = server.client().train("m", *DATA, **ENDLESS)
        if has_begun:
            next(iter(job))
        os.kill(worker := until(server.children)[0], signal.SIGSTOP)
        stack.callback(lambda: is_alive(worker) and os.kill(worker, signal.SIGKILL))
        server.kill()
        until(lambda: not is_alive(worker), 10)
