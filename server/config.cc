#include "server/config.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>
#include <thread>
#include <vector>

#include "base/units.h"
#include "ops/time_text.h"

namespace baton::server {
namespace {

enum class Zero : bool { kRefused, kAllowed };

template <typename T>
T Parsed(const std::string& name, Result<T> parsed) {
  if (!parsed.ok()) throw CLI::ValidationError(name, parsed.status().message());
  return *parsed;
}

// A setting that `parse` reads and `format` spells.
template <typename T>
void AddAmount(CLI::App& app, const std::string& name, T& target, const std::string& help,
               Result<T> (*parse)(std::string_view), std::string (*format)(T), const char* unit,
               Zero zero = Zero::kRefused) {
  const auto set = [name, &target, parse, zero](const std::string& text) {
    target = Parsed(name, parse(text));
    if (target == T() && zero == Zero::kRefused)
      throw CLI::ValidationError(name, "must be more than 0");
  };
  app.add_option_function<std::string>(name, set, help)
      ->type_name(unit)
      ->default_str(format(target));
}

CLI::Option* AddPath(CLI::App& app, const std::string& name, Path& target, const std::string& help,
                     const char* kind = "DIR") {
  return app
      .add_option_function<std::string>(
          name, [&target](const std::string& path) { target = path; }, help)
      ->type_name(kind)
      ->default_str(target);
}

template <typename T>
void AddChoice(CLI::App& app, const std::string& name, T& target, const std::string& help,
               const std::map<std::string, T>& choices) {
  const auto set = [&target, choices](const std::string& word) { target = choices.at(word); };
  app.add_option_function<std::string>(name, set, help)
      ->check(CLI::IsMember(choices))
      ->default_str(
          std::ranges::find(choices, target, &std::pair<const std::string, T>::second)->first);
}

template <typename T>
CLI::Option* AddVersion(CLI::App& app, const std::string& name, T& target,
                        const std::string& help) {
  const auto set = [name, &target](const std::string& text) {
    const std::int64_t version = Parsed(name, ParseInteger(text));
    if (version < 0) throw CLI::ValidationError(name, "must not be negative");
    target = version;
  };
  return app.add_option_function<std::string>(name, set, help)->type_name("VERSION");
}

void DescribeTools(CLI::App& app, Config& config) {
  const auto tool = [&](const char* name, Command command, const char* help) -> CLI::App& {
    CLI::App& added = *app.add_subcommand(name, help)->fallthrough();
    added.footer("The server's settings, such as --data-dir, apply too.");
    return *added.callback([&config, command] { config.command = command; });
  };
  RestoreOptions& source = config.restore;
  app.require_subcommand(0, 1);

  CLI::App& check = tool("check", Command::kCheck, "Verify the data directory, or a backup");
  CLI::Option* const backup =
      AddPath(check, "--backup", source.backup, "Verify this instead", "FILE");
  AddPath(check, "--archive", source.archive, "And the archive beyond it")->needs(backup);

  CLI::App& dump = tool("dump", Command::kDump, "Print the commits in the log, or in an archive");
  AddPath(dump, "--archive", source.archive, "Print this instead of the log");
  AddVersion(dump, "--after", config.dump_after, "Start after this version");
  AddVersion(dump, "--until-version", source.until_version, "End with this version");

  CLI::App& restore =
      tool("restore", Command::kRestore, "Fill an empty data directory from a backup");
  AddPath(restore, "--backup", source.backup, "What `baton backup` wrote", "FILE")->required();
  AddPath(restore, "--archive", source.archive, "Go on with the commits archived here");
  CLI::Option* const version =
      AddVersion(restore, "--until-version", source.until_version, "The last commit to restore");
  restore
      .add_option_function<std::string>(
          "--until-time",
          [&source](const std::string& text) {
            source.until_time = Parsed("--until-time", ParseTime(text));
          },
          "Leave out commits after this, as in 2026-03-01T09:30:00Z")
      ->type_name("TIME")
      ->excludes(version);

  CLI::App& salvage =
      tool("salvage", Command::kSalvage, "Say what can be kept of a damaged data directory");
  AddPath(salvage, "--into", config.salvage_into, "Write that as a new data directory");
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

  AddPath(app, "--data-dir", database.directory, "Where the data lives; made if missing");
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
  AddChoice(app, "--grant-order", database.grant_order, "Which waiter gets a lock next",
            {{"fifo", GrantOrder::kFifo}, {"contention", GrantOrder::kContention}});
  size("--old-versions-max", database.old_version_bytes,
       "Memory that snapshots may keep before the oldest fails");

  AddChoice(app, "--durability", database.log.durability,
            "Sync commits before the reply, just after it, or keep nothing on disk",
            {{"sync", wal::Durability::kSync},
             {"async", wal::Durability::kAsync},
             {"none", wal::Durability::kNone}});
  app.add_option("--wal-slots", database.log.slots, "Commits that can enter the log at once")
      ->check(CLI::Range(1, 256));
  size("--wal-segment-size", database.log.segment_bytes, "Size of each log file");
  size("--checkpoint-after", database.checkpoint_bytes, "New log that starts a checkpoint");
  duration("--checkpoint-interval", database.checkpoint_interval,
           "Longest time between checkpoints");
  AddAmount(app, "--watch-history", database.log.history_bytes,
            "Log kept for watches to resume from", ParseSize, FormatSize, "SIZE", Zero::kAllowed);
  AddPath(app, "--archive-dir", database.archive_directory, "Where to keep a copy of every commit");
  duration("--archive-interval", database.archive_interval, "Time between copies to the archive");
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
  DescribeTools(app, config);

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
