"""A real scheduler and real worker processes, all on loopback."""

import os
import signal

import numpy as np
import pytest

from sdr_sense import make_policy
from sdr_sense.lab import Scenario, compare, dask_workers

distributed = pytest.importorskip("distributed", reason="needs Dask: pip install 'sdr-sense[dask]'")


def test_a_worker_killed_midway_changes_no_number(tmp_path):
    death, parent = tmp_path / "death", os.getpid()

    def fatal_once(bands, runs, seed):
        """EXP3.S, except that the first worker to reach slot 30 is killed."""
        policy = make_policy("exp3s", bands, runs, seed)
        learn = policy.learn

        def learn_or_die(reward, seen):
            if policy.slots == 30 and os.getpid() != parent and not death.exists():
                try:
                    death.touch(exist_ok=False)
                    os.kill(os.getpid(), signal.SIGKILL)
                except FileExistsError:
                    pass
            learn(reward, seen)

        policy.learn = learn_or_die
        return policy

    worlds = [Scenario.check({"name": "test", "bands": [{"count": 100, "mean": [0, 1]}], "slots": 60, "runs": 200})]
    # Dask opens an HTTP port even with no dashboard, and takes every interface unless it is given one.
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    worker = {"cls": distributed.Nanny, "options": loopback | {"nthreads": 1, "local_directory": str(tmp_path)}}
    scheduler = {"cls": distributed.Scheduler, "options": loopback | {"port": 0}}
    with distributed.SpecCluster({0: worker, 1: worker}, scheduler, shutdown_on_close=False) as cluster:
        assert cluster.scheduler_address.startswith("tcp://127.0.0.1:")
        with dask_workers(cluster.scheduler_address) as executor:
            (there,) = compare(worlds, [fatal_once], executor=executor)
    assert death.exists()
    np.testing.assert_equal(vars(there.score), vars(compare(worlds, ["exp3s"])[0].score))
