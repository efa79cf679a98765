"""One short run of scripts/cluster, with each kind of fault once."""

import os
from pathlib import Path

import faults


def test_three_servers_come_through_every_fault(tmp_path):
    seed = int(os.environ.get("BATON_TEST_SEED", 1))
    print(f"replay: BATON_TEST_SEED={seed}")
    programs = Path(os.environ["BATON_TEST_PROGRAMS"])
    faults.Trial(programs, tmp_path, seed, workloads=2).run(len(faults.FAULTS))
