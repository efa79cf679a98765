"""The rate that gRPC alone allows a workload."""

import json
from collections.abc import Hashable
from dataclasses import dataclass

import servers
from baton_probes import Baton
from lab import Figures, Lab, Probe
from processes import Failure, run
from traffic import Traffic


@dataclass(frozen=True)
class Echo(Probe):
    of: Baton
    traffic: Traffic

    def _arguments(self) -> str:
        traffic = self.traffic
        return (f"--clients {self.of.clients} --connections {self.of.connections} "
                f"--request-bytes {traffic.request_bytes / traffic.trips:.0f} "
                f"--response-bytes {traffic.response_bytes / traffic.trips:.0f}" +
                " --unary" * ("--unary" in self.of.more))

    def label(self) -> str:
        return f"echo-bench {self._arguments()}, trips a commit: {self.traffic.trips:g}"

    def subject(self) -> Hashable:
        return self.of.subject()

    def measure(self, lab: Lab) -> Figures:
        seconds = lab.seconds / 2  # It has no syncs or checkpoints to average out.
        with servers.echo(lab.programs) as server:
            figures: Figures = json.loads(run(
                lab.programs / "echo-bench", "drive", "--port", server.port, "--seconds", seconds,
                *self._arguments().split(), seconds=seconds))
        if figures["trips_per_s"] == 0:
            raise Failure("no echo came in the measured window")
        return figures | {"rate": figures["trips_per_s"] / self.traffic.trips}
