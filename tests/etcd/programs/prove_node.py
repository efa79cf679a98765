"""npm's etcd3 works on three servers. The checks themselves are in etcd3.js."""

import os
import subprocess
from pathlib import Path

from processes import new_store


def test_etcd3(tmp_path):
    with new_store(tmp_path) as store:
        command = ["node", Path(__file__).with_name("etcd3.js")]
        environment = {**os.environ, "ENDPOINTS": ",".join(store.servers)}
        with subprocess.Popen(command, env=environment, text=True, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE) as node:
            try:
                for line in node.stdout:
                    print(line, end="")
                    if line == "kill the leader\n":
                        with store.leader_killed():
                            print("killed", file=node.stdin, flush=True)
                            assert node.stdout.readline() == "start it again\n"
                assert node.wait() == 0
            finally:
                node.kill()
