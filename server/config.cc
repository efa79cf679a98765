#include "server/config.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <thread>
#include <vector>

#include "base/units.h"

namespace baton::server {
namespace {

// A setting that must be more than nothing, and that `parse` reads and `format` spells.
template <typename T>
void AddAmount(CLI::App& app, const std::string& name, T& target, const std::string& help,
               Result<T> (*parse)(std::string_view), std::string (*format)(T), const char* unit) {
  const auto set = [name, &target, parse](const std::string& text) {
    const Result<T> amount = parse(text);
    if (!amount.ok()) throw CLI::ValidationError(name, amount.status().message());
    if (*amount == T()) throw CLI::ValidationError(name, "must be more than 0");
    target = *amount;
  };
  app.add_option_function<std::string>(name, set, help)
      ->type_name(unit)
      ->default_str(format(target));
}

void Describe(CLI::App& app, Config& config) {
  const auto size = [&app](const char* name, std::uint64_t& target, const char* help) {
    AddAmount(app, name, target, help, ParseSize, FormatSize, "SIZE");
  };
  const auto duration = [&app](const char* name, std::chrono::milliseconds& target,
                               const char* help) {
    AddAmount(app, name, target, help, ParseDuration, FormatDuration, "DURATION");
  };
  DatabaseOptions& database = config.database;

  app.add_option_function<std::string>(
         "--data-dir", [&database](const std::string& path) { database.directory = path; },
         "Where the data lives; made if missing")
      ->type_name("DIR")
      ->default_str(database.directory);
  app.add_option("--listen", config.listen, "Address for gRPC; port 0 picks a free one")
      ->type_name("HOST:PORT");
  app.add_flag("--insecure", config.insecure, "Allow an address other than loopback");
  app.add_option("--threads", config.threads, "Threads that serve requests")
      ->check(CLI::Range(1, 1024));
  app.add_option("--log-level", config.log_level, "Least level of the messages to log")
      ->check(CLI::IsMember({"debug", "info", "warn", "error"}));

  duration("--lock-timeout", database.lock_timeout, "Longest wait for one lock");
  duration("--idle-timeout", database.idle_timeout, "Longest silence of a holder of locks");
  duration("--idempotency-ttl", database.idempotency_ttl, "How long an id is remembered");
  app.add_option_function<std::string>(
         "--grant-order",
         [&database](const std::string& order) {
           database.grant_order = order == "fifo" ? GrantOrder::kFifo : GrantOrder::kContention;
         },
         "Which waiter gets a lock next")
      ->check(CLI::IsMember({"fifo", "contention"}))
      ->default_str(database.grant_order == GrantOrder::kFifo ? "fifo" : "contention");
  size("--old-versions-max", database.old_version_bytes,
       "Memory that snapshots may keep before the oldest fails");

  size("--wal-segment-size", database.log.segment_bytes, "Size of each log file");
  size("--checkpoint-after", database.checkpoint_bytes, "Uncut log that starts a checkpoint");
  duration("--checkpoint-interval", database.checkpoint_interval,
           "Longest time between checkpoints");
}

// CLI11 would let the file beat the environment, so variables are turned into early flags instead.
std::vector<std::string> FlagsFromEnvironment(const CLI::App& app) {
  std::vector<std::string> flags;
  for (const CLI::Option* const option : app.get_options()) {
    const std::string& name = option->get_lnames().front();
    if (name == "help" || name == "version") continue;
    std::string variable = "BATON_";
    for (const char c : name) variable += c == '-' ? '_' : static_cast<char>(std::toupper(c));
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread so far.
    if (const char* const value = std::getenv(variable.c_str()); value != nullptr && *value != 0) {
      flags.push_back("--" + name + "=" + value);
    }
  }
  return flags;
}

}  // namespace

std::variant<Config, Exit> ReadConfig(std::span<char*> arguments) {
  Config config;
  // The other half is for the flusher, the pruner, the tier and the kernel's network stack.
  config.threads = static_cast<int>(std::max(1U, std::thread::hardware_concurrency() / 2));

  CLI::App app("Baton: an in-memory key-value server with serializable transactions.",
               "baton-server");
  app.footer(
      "Each setting is also a key of the config file, and a variable such as BATON_DATA_DIR.");
  app.option_defaults()->always_capture_default()->take_last();
  app.set_version_flag("--version", BATON_VERSION);
  app.set_config("--config", "", "File of `name = value` lines")->type_name("FILE");
  app.allow_config_extras(CLI::config_extras_mode::error);
  Describe(app, config);

  std::vector<std::string> words = FlagsFromEnvironment(app);
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::ranges::reverse(words);  // As CLI11 wants them.
  try {
    app.parse(std::move(words));
  } catch (const CLI::ParseError& outcome) {
    return Exit{app.exit(outcome) == 0 ? EXIT_SUCCESS : EXIT_FAILURE};
  }

  // Enough to get from one checkpoint to the next on recycled segments, without being slowed.
  wal::LogOptions& log = config.database.log;
  const std::uint64_t cycle_bytes = std::min(config.database.checkpoint_bytes, 1024 * kGiB);
  log.spare_bytes_max = 2 * cycle_bytes;
  log.slowdown_bytes = std::max(log.slowdown_bytes, 4 * std::max(cycle_bytes, log.segment_bytes));
  return config;
}

}  // namespace baton::server
