#include "server/program/config.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <sstream>
#include <thread>
#include <utility>

#include "base/slips.h"
#include "base/time_text.h"
#include "server/available_memory.h"
#include "server/program/flags.h"

namespace baton::server {
namespace {

// The settings in this group take effect on SIGHUP.
constexpr const char* kReloaded = "Reloaded on SIGHUP";

constexpr std::uint64_t kMemoryBytesMin = 64 * kMiB;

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

  CLI::App& token =
      tool("token", Command::kToken, "Print a new token, and add its hash to --tokens");
  token.footer("A right is for the keys with a prefix, or with '' for all. Each may be repeated.");
  token.add_option("NAME", config.grant.name, "Who it is for")->required();
  const auto right = [&token](const char* name, std::vector<std::string>& prefixes,
                              const char* help) {
    token.add_option(name, prefixes, help)
        ->type_name("PREFIX")
        ->allow_extra_args(false)
        ->take_all()
        ->default_str("");
  };
  right("--read", config.grant.read, "May get, scan, count and watch");
  right("--write", config.grant.write, "May read, write and lock");
  right("--admin", config.grant.admin, "May read, see locks and transactions, cancel, and back up");
}

void DescribeServing(CLI::App& app, Config& config) {
  app.add_option("--listen", config.listen, "Address for gRPC; port 0 picks a free one")
      ->type_name("HOST:PORT");
  app.add_option("--http-listen", config.http_listen, "Address for /metrics, /livez and /readyz")
      ->type_name("HOST:PORT");
  app.add_flag("--insecure", config.insecure,
               "Allow addresses beyond loopback without TLS and tokens");
  app.add_option("--threads", config.threads, "Threads that serve requests")
      ->check(CLI::Range(1, 1024));
  AddAmount(app, "--busy-poll-us", config.busy_poll_us, kNumber.From(0, 1000),
            "Microseconds for which a busy thread polls before it sleeps");
  AddChoice(app, "--log-format", config.log_format, "How the log is written",
            {{"text", LogFormat::kText}, {"json", LogFormat::kJson}});
  AddChoice(app, "--grant-order", config.database.grant_order, "Which waiter gets a lock next",
            {{"fifo", GrantOrder::kFifo}, {"contention", GrantOrder::kContention}});
}

void DescribeStorage(CLI::App& app, DatabaseOptions& database) {
  AddPath(app, "--data-dir", database.directory, "Where the data lives; made if missing");
  AddChoice(app, "--durability", database.log.durability,
            "Sync commits before the reply, just after it, or keep nothing on disk",
            {{"sync", wal::Durability::kSync},
             {"async", wal::Durability::kAsync},
             {"none", wal::Durability::kNone}});
  app.add_option("--wal-slots", database.log.slots, "Commits that can enter the log at once")
      ->check(CLI::Range(1, 256));
  AddAmount(app, "--wal-segment-size", database.log.segment_bytes, kSize, "Size of each log file");
  AddAmount(app, "--checkpoint-after", database.checkpoint_bytes, kSize,
            "New log that starts a checkpoint");
  AddAmount(app, "--checkpoint-interval", database.checkpoint_interval, kDuration,
            "Longest time between checkpoints");
  AddAmount(app, "--watch-history", database.log.history_bytes, kSize.From(0, kSize.most),
            "Log kept for watches to resume from");
  AddPath(app, "--archive-dir", database.archive_directory, "Where to keep a copy of every commit");
  AddAmount(app, "--archive-interval", database.archive_interval, kDuration,
            "Time between copies to the archive");
}

void DescribeReloaded(CLI::App& app, Config& config) {
  AddPath(app, "--tls-cert", config.tls.certificate, "Serve TLS with this PEM chain", "FILE");
  AddPath(app, "--tls-key", config.tls.key, "Its PEM key", "FILE");
  AddPath(app, "--tls-client-ca", config.tls.client_authority,
          "Require client certificates from these authorities", "FILE");
  AddPath(app, "--tokens", config.tokens, "Require one of the tokens in this file", "FILE");

  Limits& limits = config.database.limits;
  AddAmount(app, "--max-memory", limits.memory_bytes, kSize.From(kMemoryBytesMin, kSize.most),
            "Memory at which writes fail");
  AddAmount(app, "--old-versions-max", limits.old_version_bytes, kSize,
            "Memory that snapshots may keep before the oldest fails");
  AddAmount(app, "--max-connections", config.limits.connections, kNumber, "Open connections");
  AddAmount(app, "--max-calls", config.limits.calls, kNumber, "Open calls and streams");
  AddAmount(app, "--max-transactions", config.limits.transactions, kNumber, "Open transactions");
  // These ceilings keep a request within one message, and a commit within one record of the log.
  AddAmount(app, "--max-key-size", limits.key_bytes, kSize.From(1, 32 * kKiB), "Largest key");
  AddAmount(app, "--max-value-size", limits.value_bytes, kSize.From(1, 7 * kMiB), "Largest value");
  AddAmount(app, "--max-transaction-size", limits.transaction_bytes, kSize.From(1, 256 * kMiB),
            "Keys and values that a transaction may write");
  AddAmount(app, "--max-transaction-keys", limits.transaction_keys, kNumber.From(1, 4'000'000),
            "Keys that a transaction may write or lock");
  AddAmount(app, "--lock-timeout", limits.lock_timeout, kDuration, "Longest wait for one lock");
  AddAmount(app, "--idle-timeout", limits.idle_timeout, kDuration,
            "Longest silence of a holder of locks");
  AddAmount(app, "--idempotency-ttl", limits.idempotency_ttl, kDuration,
            "How long an id is remembered");

  AddAmount(app, "--slow-transaction", config.limits.slow_transaction, kDuration,
            "Log the transactions that take this long");
  AddAmount(app, "--drain-timeout", config.drain_timeout, kDuration,
            "Time for clients to take their last replies on SIGTERM");
  app.add_option("--log-level", config.log_level, "Least level of the messages to log")
      ->check(CLI::IsMember({"debug", "info", "warn", "error"}));
}

// Those of the clients, which may share an environment with the server.
constexpr auto kOthersVariables =
    std::to_array<std::string_view>({"address", "token", "token-file", "tls", "tls-ca",
                                     "tls-server-name", "client-cert", "client-key", "history"});

// CLI11 would let the file beat the environment, so variables are turned into early flags instead.
// Unknown ones cannot all be refused: Kubernetes sets BATON_PORT for a service named baton.
std::vector<std::string> FlagsFromEnvironment(const CLI::App& app, Config& config) {
  constexpr std::string_view kPrefix = "BATON_";
  std::vector<std::string> settings;
  for (const CLI::Option* const option : app.get_options()) {
    const std::string& name = option->get_lnames().front();
    if (name != "help" && name != "version") settings.push_back(name);
  }

  std::vector<std::string> flags;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view variable = text.substr(0, text.find('='));
    if (!variable.starts_with(kPrefix) || text.size() <= variable.size() + 1) continue;
    std::string name;
    for (const unsigned char c : variable.substr(kPrefix.size())) {
      name += c == '_' ? '-' : static_cast<char>(std::tolower(c));
    }
    if (std::ranges::count(settings, name) != 0) {
      flags.push_back("--" + name + std::string(text.substr(variable.size())));
    } else if (std::ranges::count(kOthersVariables, name) == 0) {
      for (const std::string& setting : settings) {
        if (!CountSlips(name, setting)) continue;
        throw CLI::ValidationError(std::string(variable),
                                   "no such setting; is it meant for --" + setting + "?");
      }
      config.unknown_variables.emplace_back(variable);
    }
  }
  return flags;
}

void CheckTls(const TlsFiles& tls) {
  if (tls.certificate.empty() && !(tls.key.empty() && tls.client_authority.empty())) {
    throw CLI::RequiresError(tls.key.empty() ? "--tls-client-ca" : "--tls-key", "--tls-cert");
  }
  if (!tls.certificate.empty() && tls.key.empty()) {
    throw CLI::RequiresError("--tls-cert", "--tls-key");
  }
}

// Sets what follows from other settings.
void Derive(const CLI::App& app, Config& config) {
  // Enough to get from one checkpoint to the next on recycled segments, without being slowed.
  wal::LogOptions& log = config.database.log;
  const std::uint64_t cycle_bytes = std::min(config.database.checkpoint_bytes, 1024 * kGiB);
  log.spare_bytes_max = 2 * cycle_bytes;
  log.slowdown_bytes = std::max(log.slowdown_bytes, 4 * std::max(cycle_bytes, log.segment_bytes));

  Limits& limits = config.database.limits;
  limits.one_shot_reply_bytes = std::max(limits.one_shot_reply_bytes, limits.value_bytes + kMiB);
  config.limits.memory_bytes = limits.memory_bytes;
  const auto fit_to_memory = [&](const char* name, std::uint64_t& count, std::uint64_t bytes_each) {
    if (app.count(name) == 0) count = std::min(count, limits.memory_bytes / bytes_each);
  };
  fit_to_memory("--max-connections", config.limits.connections, 256 * kKiB);
  fit_to_memory("--max-calls", config.limits.calls, 64 * kKiB);
  fit_to_memory("--max-transactions", config.limits.transactions, 8 * kKiB);

  for (const CLI::Option* const option : app.get_options()) {
    if (option->get_group() == kReloaded) continue;
    config.fixed[option->get_name()] =
        option->results().empty() ? option->get_default_str() : option->results().back();
  }
}

}  // namespace

std::variant<Config, Exit> ReadConfig(std::vector<std::string> arguments) {
  Config config{.arguments = std::move(arguments)};
  // The other half is for the flusher, the pruner, the tier and the kernel's network stack.
  config.threads = static_cast<int>(std::max(1U, std::thread::hardware_concurrency() / 2));
  // Resident memory may reach 1.2 times the limit, and the kernel needs some too.
  config.database.limits.memory_bytes =
      std::max(kMemoryBytesMin, AvailableMemory() / 4 * 3 / kMiB * kMiB);

  CLI::App app("Baton: an in-memory key-value server with serializable transactions.",
               "baton-server");
  app.footer(
      "Each setting is also a key of the config file, and a variable such as BATON_DATA_DIR.");
  app.option_defaults()->always_capture_default()->take_last();
  app.set_version_flag("--version", BATON_VERSION);
  app.set_config("--config", "", "File of `name = value` lines")->type_name("FILE");
  app.allow_config_extras(CLI::config_extras_mode::error);
  DescribeTools(app, config);
  DescribeServing(app, config);
  DescribeStorage(app, config.database);
  app.option_defaults()->group(kReloaded);
  DescribeReloaded(app, config);

  try {
    std::vector<std::string> words = FlagsFromEnvironment(app, config);
    words.insert(words.end(), config.arguments.begin(), config.arguments.end());
    std::ranges::reverse(words);  // As CLI11 wants them.
    app.parse(std::move(words));
    CheckTls(config.tls);
  } catch (const CLI::ParseError& outcome) {
    std::ostringstream text;
    const bool failed = app.exit(outcome, text, text) != 0;
    return Exit{failed, text.str()};
  }
  Derive(app, config);
  return config;
}

}  // namespace baton::server
