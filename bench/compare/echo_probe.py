"""The rate that gRPC and the disk allow a workload."""

import json
from collections.abc import Hashable
from dataclasses import dataclass

import servers
from baton_probes import Baton
from lab import Figures, Lab, Probe, scratch
from processes import Failure, run
from traffic import Traffic


@dataclass(frozen=True)
class Echo(Probe):
    of: Baton
    traffic: Traffic

    def _trips(self) -> float:
        return self.traffic.locked_trips or self.traffic.trips

    def _arguments(self) -> str:
        traffic = self.traffic
        # Behind one lock, only its holder's trips set the pace. It is free again before the sync.
        clients, syncs = (1, 0.0) if traffic.locked_trips else (self.of.clients, traffic.syncs)
        # Clients that share connections and wait for syncs are fastest on one.
        connections = 1 if syncs and self.of.connections < clients else self.of.connections
        return (f"--clients {clients} --queued {self.of.clients - clients} "
                f"--connections {connections} "
                f"--synced {syncs / traffic.trips:g} "
                f"--request-bytes {traffic.request_bytes / traffic.trips:.0f} "
                f"--response-bytes {traffic.response_bytes / traffic.trips:.0f}" +
                " --unary" * ("--unary" in self.of.more))

    def label(self) -> str:
        return f"echo-bench {self._arguments()}, trips a commit: {self._trips():g}"

    def subject(self) -> Hashable:
        return self.of.subject()

    def measure(self, lab: Lab) -> Figures:
        seconds = lab.seconds / 2  # It has no checkpoints to average out.
        with scratch() as directory, servers.echo(lab.programs, directory) as server:
            figures: Figures = json.loads(run(
                lab.programs / "echo-bench", "drive", "--port", server.port, "--seconds", seconds,
                *self._arguments().split(), seconds=seconds))
        if figures["trips_per_s"] == 0:
            raise Failure("no echo came in the measured window")
        return figures | {"rate": figures["trips_per_s"] / self._trips()}
