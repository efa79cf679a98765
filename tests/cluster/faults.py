"""Puts three servers through faults while baton-stress works on them. scripts/cluster runs this."""

import argparse
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from servers import PATIENCE, Servers, await_that

SERVER_FLAGS = [
    "--max-memory", "1GiB",
    "--lock-timeout", "1s",  # So that the others get on while a client that is cut off holds locks.
    "--wal-segment-size", "1MiB", "--checkpoint-after", "1MiB",
]


class Trial:
    def __init__(self, programs, folder, seed, workloads):
        self.began = time.monotonic()
        self.dice = random.Random(seed)
        self.seed, self.workload_count = seed, workloads
        self.journals = folder / "journals"
        self.journals.mkdir()
        self.servers = Servers(programs, folder,
                               SERVER_FLAGS + shlex.split(os.environ.get("SERVER_FLAGS", "")))
        self.workloads = []

    def run(self, faults):
        try:
            self.servers.found()
            self.servers.leader()
            self.start_workloads()
            kinds = []
            for _ in range(faults):
                self.await_health()
                kinds = kinds or self.dice.sample(FAULTS, len(FAULTS))
                kinds.pop()(self)
            self.await_health()
            self.judge()
        finally:
            for workload in self.workloads:
                workload.kill()
                workload.wait()
            self.servers.close()

    def say(self, text):
        print(f"{time.monotonic() - self.began:4.0f}s  {text}", flush=True)

    def stress(self, *words):
        return subprocess.Popen(
            [self.servers.programs / "baton-stress", "--address", self.servers.address_list,
             "--seed", str(self.seed), "--seconds", "3600", *words], env=self.servers.environment)

    def start_workloads(self):
        flags = ["--hang-up", "200", *shlex.split(os.environ.get("WORKLOAD_FLAGS", ""))]
        for _ in range(self.workload_count):
            self.workloads.append(self.stress("work", self.journals, *flags))

    def transfers(self, number):
        assert all(one.poll() is None for one in self.workloads), "a workload has failed"
        return int(self.servers.ask("get", f"bank/transfers/{number}").get("value") or 0)

    def await_health(self):
        for number in range(1, self.workload_count + 1):
            wanted = await_that("all have begun", lambda: self.transfers(number)) + 20
            await_that(f"workload {number} gets on", lambda: self.transfers(number) >= wanted)
        self.await_members(self.servers.members()[self.servers.leader()]["position"])

    def await_members(self, position):
        def have_come(members):
            voters = [one for one in members if one["role"] != "standby"]
            return sum(int(one["position"]) >= int(position) for one in voters) == 3

        await_that("all members have caught up", lambda: have_come(self.servers.members().values()))

    def judge(self):
        self.say("Stopping the workloads")
        for workload in self.workloads:
            workload.terminate()
        assert [one.wait(3 * PATIENCE) for one in self.workloads] == [0] * self.workload_count
        self.kill_all()  # What is checked has then all come back from the disks.
        self.servers.leader()
        assert self.stress("check", self.journals, "--crashes").wait() == 0

        version = await_that("a write", lambda: self.servers.ask("put", "end", "1"))["version"]
        copies = []
        for name in self.servers.names:
            await_that(f"{name} has the last commit", lambda: self.servers.ask(
                "get", "end", "stale", node=name).get("version") == version)
            copies.append(self.servers.ask("scan", "stale", node=name)["items"])
        assert copies[0] == copies[1] == copies[2], "the replicas differ"
        self.say(f"The three replicas have the same {len(copies[0])} keys")

    # The faults. Each ends by itself.

    def victim(self):
        leader = self.servers.leader()
        name = leader if self.dice.random() < 0.7 else self.dice.choice(self.servers.names)
        return name, f"{name}, the leader" if name == leader else f"{name}, a follower"

    def other_than(self, name):
        return self.dice.choice([other for other in self.servers.names if other != name])

    def linger(self):
        time.sleep(self.dice.uniform(0.2, 4))

    def cut_for_a_while(self, ways):
        self.servers.network.cut = set(ways)
        self.linger()
        self.servers.network.cut = set()

    def kill_one(self):
        name, who = self.victim()
        self.say(f"Killing {who}")
        self.servers.kill(name)
        self.linger()
        self.servers.start(name)

    def kill_all(self):
        self.say("Killing all")
        for name in self.servers.names:
            self.servers.kill(name)
        for name in self.dice.sample(self.servers.names, 3):
            self.servers.start(name)
            time.sleep(self.dice.random())

    def restart_each(self):
        self.say("Restarting each in turn")
        for name in self.servers.names:
            self.servers.stop(name)
            self.servers.start(name)
            self.await_health()

    def pause(self):
        name, who = self.victim()
        self.say(f"Pausing {who}")
        self.servers.processes[name].send_signal(signal.SIGSTOP)
        self.linger()
        self.servers.processes[name].send_signal(signal.SIGCONT)

    def isolate(self):
        name, who = self.victim()
        self.say(f"Cutting off {who}, but not from its clients")
        self.cut_for_a_while(way for other in self.servers.names
                             for way in [(name, other), (other, name)])

    def cut_one_way(self):
        name, who = self.victim()
        is_deaf = self.dice.random() < 0.5
        self.say(f"Letting nothing {'reach' if is_deaf else 'leave'} {who}")
        self.cut_for_a_while((other, name) if is_deaf else (name, other)
                             for other in [*self.servers.names, "client"])

    def cut_one_link(self):
        name, who = self.victim()
        other = self.other_than(name)
        self.say(f"Cutting the link between {other} and {who}")
        self.cut_for_a_while([(name, other), (other, name)])

    def transfer(self):
        name = self.other_than(self.servers.leader())
        self.say(f"Handing the lead to {name}")
        await_that("it leads", lambda: self.servers.ask("cluster", "transfer", name))

    def replace(self):
        name, who = self.victim()
        self.say(f"Replacing the disk of {who}")
        self.servers.kill(name)
        self.servers.wipe(name)
        self.change(["remove", name], lambda members: members and name not in members)
        self.change(["add", name, self.servers.addresses[name]], lambda members: name in members)
        self.servers.start(name, "--join", self.servers.addresses[self.other_than(name)])

    def change(self, words, is_made):
        await_that(f"`cluster {words[0]}` works",
                   lambda: self.servers.ask("cluster", *words) or is_made(self.servers.members()))


FAULTS = [Trial.kill_one, Trial.kill_all, Trial.restart_each, Trial.pause, Trial.isolate,
          Trial.cut_one_way, Trial.cut_one_link, Trial.transfer, Trial.replace]


def positive(text):
    if int(text) < 1:
        raise ValueError
    return int(text)


def main():
    parser = argparse.ArgumentParser(prog="scripts/cluster")
    parser.add_argument("--programs", type=Path, required=True)
    parser.add_argument("--workloads", type=positive, default=3)
    parser.add_argument("--faults", type=positive, default=3 * len(FAULTS))
    parser.add_argument("--seed", type=positive, default=random.randrange(1, 1 << 30))
    parser.add_argument("--keep", action="store_true")
    flags = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    folder = Path(tempfile.mkdtemp(prefix="baton-cluster-"))
    print(f"Seed {flags.seed}, in {folder}", flush=True)
    try:
        Trial(flags.programs, folder, flags.seed, flags.workloads).run(flags.faults)
    except AssertionError as failure:
        sys.exit(f"Failed: {failure}\nTo repeat: scripts/cluster --workloads {flags.workloads} "
                 f"--faults {flags.faults} --seed {flags.seed}")
    if not flags.keep:
        shutil.rmtree(folder)
    print("Passed")


if __name__ == "__main__":
    main()
