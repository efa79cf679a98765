#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <thread>

#include "base/error.h"
#include "bench/micro/echo/echo.h"
#include "proto/grpc_runtime.h"

namespace baton::echo {
namespace {

Status DriveAndPrint(const Load& load, int threads) {
  const Result<bench::Histogram> trips_ns = Drive(load, threads);
  BATON_TRY(trips_ns);
  const auto microseconds = [&trips_ns](double fraction) {
    return static_cast<double>(trips_ns->Quantile(fraction)) / 1000;
  };
  fmt::print("{{\"trips_per_s\":{},\"p50_us\":{},\"p99_us\":{}}}\n",
             static_cast<double>(trips_ns->count()) / load.seconds, microseconds(0.5),
             microseconds(0.99));
  return {};
}

int EchoMain(int argc, char** argv) {
  Load load;
  int port = 0;
  std::string log_directory;
  CLI::App app("What gRPC and the disk can carry, with no work at either end.", "echo-bench");
  app.require_subcommand(1);
  CLI::App& serve = *app.add_subcommand("serve", "Answer until ended by a signal");
  CLI::App& drive = *app.add_subcommand("drive", "Run closed loops, and print a JSON object");
  for (CLI::App* const side : {&serve, &drive}) {
    side->add_option("--port", port, "On 127.0.0.1")->required()->check(CLI::Range(1, 65'535));
  }
  serve.add_option("--log-dir", log_directory, "Where to sync, for the trips that ask for it")
      ->check(CLI::ExistingDirectory);
  const CLI::Range count(1, 100'000);
  drive.option_defaults()->always_capture_default();
  drive.add_option("--clients", load.clients, "Each has one trip in flight")->check(count);
  drive.add_option("--connections", load.connections, "Shared by the clients")->check(count);
  drive.add_option("--queued", load.queued, "Further clients that only wait, as for a lock")
      ->check(CLI::NonNegativeNumber);
  drive.add_flag("--unary", load.unary, "A call for each trip, instead of batches on a stream");
  drive.add_option("--request-bytes", load.request_bytes, "Of one trip");
  drive.add_option("--response-bytes", load.response_bytes, "Of one trip");
  drive.add_option("--synced", load.synced_share, "The share of trips that wait for a sync")
      ->check(CLI::Range(0.0, 1.0));
  drive.add_option("--seconds", load.seconds, "How long to measure")->check(CLI::Range(0.001, 1e6));
  drive.add_option("--warmup", load.warmup_seconds, "Seconds before")->check(CLI::Range(0.0, 1e6));
  CLI11_PARSE(app, argc, argv)

  wire::TuneGrpcRuntime();
  load.address = fmt::format("127.0.0.1:{}", port);
  // The default of both baton-server and the library.
  const int threads = static_cast<int>(std::max(1U, std::thread::hardware_concurrency() / 2));
  const Status status =
      serve.parsed() ? Serve(load.address, log_directory, threads) : DriveAndPrint(load, threads);
  if (!status.ok()) fmt::print(stderr, "echo-bench: {}\n", status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace baton::echo

int main(int argc, char** argv) {
  try {
    return baton::echo::EchoMain(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "echo-bench: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
