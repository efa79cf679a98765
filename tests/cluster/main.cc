// baton-stress: the load and the judge of scripts/cluster, scripts/compose-test and scripts/soak.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <exception>
#include <map>
#include <string>

#include "base/error.h"
#include "bench/interrupts.h"
#include "client/shell/connection_flags.h"
#include "tests/cluster/bank.h"
#include "tests/cluster/crowd.h"
#include "tests/cluster/pressure.h"
#include "tests/cluster/verdict.h"
#include "tests/cluster/work.h"

namespace baton::stress {
namespace {

constexpr std::size_t kProblemsShown = 12;

Status Check(const client::ClientOptions& options, const std::string& directory, bool crashes) {
  Result<std::vector<Journal>> journals = ReadJournals(directory);
  BATON_TRY(journals);
  const std::size_t workloads = journals->size();
  client::Client client(options);
  const Result<Verdict> verdict = Judge(*std::move(journals), client, crashes);
  BATON_TRY(verdict);

  fmt::print("History: {} attempts and {} commits by {} workloads, in {} rounds ({} shared)\n",
             verdict->attempts, verdict->commits, workloads, verdict->rounds,
             verdict->shared_rounds);
  fmt::print("Bank: {} transfers\n", verdict->totals.transfers);
  fmt::print("Lost answers: {} had committed, and {} had not\n", verdict->totals.doubts_committed,
             verdict->totals.doubts_not_committed);
  const std::vector<std::string>& problems = verdict->problems;
  for (std::size_t i = 0; i < std::min(problems.size(), kProblemsShown); ++i) {
    fmt::print("PROBLEM: {}\n", problems[i]);
  }
  if (!problems.empty()) return Error(Code::kCorruption, "problems found: {}", problems.size());
  fmt::print("No anomaly, no loss, and the bank holds {}\n", kBankTotal);
  return {};
}

int Main(int argc, char** argv) {
  CLI::App app("Puts a test server under load, and judges what it answered.", "baton-stress");
  app.require_subcommand(1)->fallthrough()->option_defaults()->always_capture_default();
  const CLI::Range positive(1, 1'000'000);

  client::ClientOptions client{.connections = 1, .threads = 1};
  app.add_option("--address", client.address, "The server")->envname("BATON_ADDRESS");
  app.add_option("--label", client.label, "Names this process in the server's listings");
  client::AddSecurityFlags(app, client.security);
  std::uint64_t seed = 1;
  app.add_option("--seed", seed, "Fixes the choices made, though not their timing");
  int seconds = 60;
  app.add_option("--seconds", seconds, "How long a load runs, unless it gets SIGTERM")
      ->check(positive);

  WorkOptions work;
  std::string journals;
  bool read_committed = false;
  CLI::App* const works = app.add_subcommand("work", "Run transactions, and keep a journal");
  works->add_option("journals", journals, "A directory that all workloads share")->required();
  works->add_option("--workers", work.workers, "History workers, and as many tellers")
      ->check(CLI::Range(1, 100));
  works->add_option("--rate", work.rate, "Requests a second, of each")->check(positive);
  works->add_option("--hang-up", work.link.hang_up_one_in, "Disconnect during one commit in N")
      ->check(CLI::Range(0, 1'000'000));
  works->add_flag("--read-committed", read_committed, "Give the check anomalies to find");

  CrowdOptions crowd;
  CLI::App* const crowds = app.add_subcommand("crowd", "Run mixed work on many connections");
  crowds->add_option("--connections", client.connections, "How many")->check(positive);
  crowds->add_option("--rate", crowd.rate, "Operations a second, in all")->check(positive);

  const std::map<std::string, Pressure> pressures = {{"churn", Pressure::kChurn},
                                                     {"overwrites", Pressure::kOverwrites},
                                                     {"sizes", Pressure::kSizes},
                                                     {"ids", Pressure::kIds}};
  std::string pressure;
  CLI::App* const presses = app.add_subcommand("press", "Work near the server's memory limit");
  presses->add_option("kind", pressure, "How")->required()->check(CLI::IsMember(pressures));

  bool crashes = false;
  CLI::App* const checks = app.add_subcommand("check", "Judge the journals of finished workloads");
  checks->add_option("journals", journals, "Their directory")->required();
  checks->add_flag("--crashes", crashes, "The server may have been killed meanwhile");
  CLI11_PARSE(app, argc, argv);

  client::SilenceGrpcLog();
  Status status;
  if (checks->parsed()) {
    status = Check(client, journals, crashes);
  } else if (presses->parsed()) {
    client::Client presser(client);
    const Result<std::string> done =
        Press(presser, pressures.at(pressure), seed, std::chrono::seconds(seconds));
    if (done.ok()) fmt::print("{}\n", *done);
    status = done.status();
  } else if (works->parsed()) {
    work.link.client = client;
    work.journals = journals;
    work.seed = seed;
    work.duration = std::chrono::seconds(seconds);
    if (read_committed) work.isolation = Isolation::kReadCommitted;
    bench::HoldInterrupts();
    status = Work(work);
  } else {
    bench::HoldInterrupts();
    status = RunCrowd({client, seed, std::chrono::seconds(seconds), crowd.rate});
  }
  if (status.ok()) return 0;
  (void)std::fflush(stdout);
  fmt::print(stderr, "baton-stress: {}\n", status.ToString());
  return 1;
}

}  // namespace
}  // namespace baton::stress

int main(int argc, char** argv) {
  try {
    return baton::stress::Main(argc, argv);
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "baton-stress: %s\n", error.what());
    return 1;
  }
}
