#include "bench/command_line.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "baton/client.h"
#include "bench/table.h"
#include "client/shell/connection_flags.h"

namespace baton::bench {
namespace {

constexpr int kExitUsage = 2;
constexpr int kClientsMax = 100'000;
constexpr double kSecondsMax = 1'000'000;
constexpr int kLeasesMax = 10'000'000;
constexpr std::uint32_t kLoneKeyWrites = 1'000'000;
constexpr const char* kTransferGroup = "For transfer";
constexpr const char* kPastReadGroup = "For past-read";

const std::map<std::string, Isolation> kIsolations = {
    {"serializable", Isolation::kSerializable},
    {"snapshot", Isolation::kSnapshot},
    {"read-committed", Isolation::kReadCommitted},
};

CLI::Option* AddSeconds(CLI::App& app, const std::string& flag, Seconds& field, double min,
                        const std::string& help) {
  const auto set = [flag, &field, min](double seconds) {
    if (std::isnan(seconds) || seconds < min || seconds > kSecondsMax) {
      throw CLI::ValidationError(flag, fmt::format("must be from {} to {}", min, kSecondsMax));
    }
    field = Seconds(seconds);
  };
  return app.add_option_function<double>(flag, set, help)
      ->default_str(fmt::format("{}", field.count()));
}

void Declare(CLI::App& app, Command& command) {
  Options& options = command.options;
  std::vector<std::string> names;
  std::string footer = "Workloads:";
  for (const WorkloadKind& kind : WorkloadKinds()) {
    names.emplace_back(kind.name);
    footer += fmt::format("\n  {:<20}{}", kind.name, kind.summary);
  }
  app.footer(footer);
  app.set_version_flag("--version", "baton-bench " BATON_VERSION);

  app.add_option("workload", options.workload, "One of those below")
      ->required()
      ->check(CLI::IsMember(names).description(""));
  app.add_option("--clients", options.clients, "Closed loops, each with one transaction in flight")
      ->check(CLI::Range(1, kClientsMax));
  app.add_option("--keys", options.keys, "How many keys, counters or accounts")
      ->check(CLI::Range(1U, Table::kRowsMax));
  AddSeconds(app, "--seconds", options.duration, 0.001, "How long to measure");
  AddSeconds(app, "--warmup", options.warmup, 0, "Seconds to run before measuring");
  app.add_option_function<std::string>(
         "--isolation",
         [&options](const std::string& name) { options.isolation = kIsolations.at(name); },
         "Of interactive transactions")
      ->check(CLI::IsMember(kIsolations))
      ->default_str("serializable");
  app.add_option("--seed", options.seed, "Of the clients' choices")->capture_default_str();
  app.add_flag("--open-snapshot", options.open_snapshot, "Hold an idle snapshot for the whole run");
  app.add_flag("--json", command.json, "Print one JSON object");
  app.add_flag("--progress", options.progress, "Print each second's rate on standard error");

  CLI::Option* const embedded = app.add_flag("--embedded", options.embedded,
                                             "Use an engine in this process, with async commits");
  app.add_option("--threads", options.threads, "The library's I/O threads, or the engine's")
      ->check(CLI::Range(1, 1024));
  app.add_option("--address", options.address, "The server, as HOST or HOST:PORT")
      ->capture_default_str()
      ->excludes(embedded);
  app.add_option("--connections", options.connections, "Shared by the clients")
      ->check(CLI::Range(1, kClientsMax))
      ->capture_default_str()
      ->excludes(embedded);
  app.add_option("--watchers", options.watchers, "Hold this many idle watches for the whole run")
      ->check(CLI::Range(0, kClientsMax))
      ->excludes(embedded);
  app.add_option("--leases", options.leases, "Hold this many leases, and renew each every 3 s")
      ->check(CLI::Range(0, kLeasesMax))
      ->excludes(embedded);
  app.add_flag("--loaded", options.loaded, "Use the keys that an earlier run loaded")
      ->excludes(embedded);
  app.add_flag("--unary", options.unary, "Send standalone requests as unary calls")
      ->excludes(embedded);
  client::AddSecurityFlags(app, options.security);

  app.add_option("--accounts-per-transfer", options.accounts_per_transfer, "Accounts to change")
      ->check(CLI::Range(2, 100))
      ->capture_default_str()
      ->group(kTransferGroup);
  app.add_flag("--for-update", options.for_update, "Lock each account when reading it")
      ->group(kTransferGroup);
  app.add_option("--think-trips", options.think_trips, "Reads of cold keys before the commit")
      ->check(CLI::Range(0, 10'000))
      ->group(kTransferGroup);

  AddSeconds(app, "--ago", options.ago, 0.001, "How many seconds back to read")
      ->group(kPastReadGroup);
  app.add_option("--lead-in-writes", options.lead_in_writes,
                 "Writes before the first read; with --keys 1, a million")
      ->check(CLI::Range(0, 1'000'000'000))
      ->group(kPastReadGroup);
}

// A flag that would be ignored is refused, or its user would believe a figure that means otherwise.
void Complete(const CLI::App& app, Command& command) {
  Options& options = command.options;
  const WorkloadKind& kind =
      *std::ranges::find(WorkloadKinds(), options.workload, &WorkloadKind::name);
  command.kind = &kind;
  const std::string irrelevant = "does not apply to " + options.workload;
  if (kind.keys == 0 && options.keys != 0) throw CLI::ValidationError("--keys", irrelevant);
  if (options.loaded && !kind.reuses_keys) throw CLI::ValidationError("--loaded", irrelevant);
  for (const CLI::Option* const option : app.get_options()) {
    const bool is_foreign = (option->get_group() == kTransferGroup && kind.make != MakeTransfer) ||
                            (option->get_group() == kPastReadGroup && kind.make != MakePastRead);
    if (is_foreign && !option->empty()) throw CLI::ValidationError(option->get_name(), irrelevant);
  }
  if (options.embedded && kind.make == MakePastRead) {
    throw CLI::ValidationError("--embedded", irrelevant);
  }
  // Only those on the command line: variables that are set for other runs may stay so.
  for (const CLI::Option* const option : app.parse_order()) {
    if (options.embedded && option->get_group() == "Security") {
      throw CLI::ValidationError(option->get_name(), "does not apply to --embedded");
    }
  }

  if (options.clients == 0) options.clients = kind.clients;
  if (options.keys == 0) options.keys = kind.keys;
  if (kind.make != MakePastRead) {
    options.ago = {};
  } else if (options.keys == 1 && app.count("--lead-in-writes") == 0) {
    options.lead_in_writes = kLoneKeyWrites;
  }
  const std::uint32_t keys_min =
      kind.make == MakeTransfer ? options.accounts_per_transfer : kind.keys_min;
  if (options.keys < keys_min) {
    throw CLI::ValidationError("--keys", fmt::format("{} needs at least {}", kind.name, keys_min));
  }
}

}  // namespace

std::variant<Command, int> ParseCommandLine(int argc, char** argv) {
  const client::ClientOptions library;
  Command command{.options = {.address = library.address, .connections = library.connections}};
  CLI::App app("Baton's load generator. It overwrites keys under bench/.", "baton-bench");
  Declare(app, command);
  try {
    app.parse(argc, argv);
    Complete(app, command);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kExitUsage;
  }
  return command;
}

}  // namespace baton::bench
