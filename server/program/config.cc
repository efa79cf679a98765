#include "server/program/config.h"

#include <algorithm>
#include <sstream>
#include <utility>

#include "base/cores.h"
#include "base/error.h"
#include "base/quote.h"
#include "base/time_text.h"
#include "server/program/config_file.h"
#include "server/program/environment.h"
#include "server/program/flags.h"
#include "server/quota/available_memory.h"

namespace baton::server {
namespace {

// The settings in this group take effect on SIGHUP.
constexpr const char* kReloaded = "Reloaded on SIGHUP";

constexpr std::uint64_t kMemoryBytesMin = 64 * kMiB;

constexpr AmountType<std::chrono::milliseconds> kHistoryAge{
    "DURATION",
    [](std::string_view text) -> Result<std::chrono::milliseconds> {
      if (text == "never") return kDurationMax;
      return ParseDuration(text == "0" ? "0s" : text);
    },
    FormatDuration, std::chrono::milliseconds(0), kDurationMax};

// Of the disk that a directory is on, or would be made on. The most that there is, if that is
// unknown.
std::uint64_t CapacityOf(const Path& directory) {
  std::error_code unknown;
  for (Path path = std::filesystem::absolute(directory, unknown);; path = path.parent_path()) {
    const std::uint64_t bytes = std::filesystem::space(path, unknown).capacity;
    if (!unknown || path == path.parent_path()) return bytes == 0 ? UINT64_MAX : bytes;
  }
}

CLI::Option* AddTime(CLI::App& app, const std::string& name, std::optional<UnixMillis>& target,
                     const std::string& help) {
  const auto set = [name, &target](const std::string& text) {
    target = Parsed(name, ParseTime(text));
  };
  return app.add_option_function<std::string>(name, set, help)->type_name("TIME");
}

void DescribeTools(CLI::App& app, Config& config) {
  const auto tool = [&](const char* name, Command command, const char* help) -> CLI::App& {
    CLI::App& added = *app.add_subcommand(name, help)->fallthrough();
    added.footer("The server's settings, such as --data-dir, apply too.");
    return *added.callback([&config, command] { config.command = command; });
  };
  RestoreOptions& source = config.restore;
  app.require_subcommand(0, 1);

  tool("settings", Command::kSettings, "Print the settings that are given, and where from");

  CLI::App& check = tool("check", Command::kCheck, "Verify the data directory, or a backup");
  CLI::Option* const backup =
      AddPath(check, "--backup", source.backup, "Verify this instead", "FILE");
  AddPath(check, "--archive", source.archive, "And the archive beyond it")->needs(backup);

  CLI::App& dump = tool("dump", Command::kDump,
                        "Print the commits in the history and the log, or in an archive");
  AddPath(dump, "--archive", source.archive, "Print this instead of the log");
  AddVersion(dump, "--after", config.dump.after, "Start after this version");
  AddVersion(dump, "--until-version", config.dump.until, "End with this version");
  AddTime(dump, "--after-time", config.dump.after_time,
          "Start after this, as in 2026-03-01T09:30:00Z");
  AddTime(dump, "--until-time", config.dump.until_time, "Leave out commits after this");
  const auto dump_range = [&](const char* name, KeyRange (*range_of)(std::string_view),
                              const char* help) {
    const auto set = [&config, range_of](const std::string& text) {
      config.dump.range = range_of(text);
    };
    return dump.add_option_function<std::string>(name, set, help);
  };
  CLI::Option* const key = dump_range("--key", KeyRange::Only, "Only the changes to this key");
  CLI::Option* const prefix =
      dump_range("--prefix", KeyRange::Prefix, "Only those to the keys with this prefix");
  const auto dump_bound = [&](const char* name, std::string KeyRange::*bound, const char* help) {
    const auto set = [&range = config.dump.range, bound](const std::string& text) {
      (range ? *range : range.emplace()).*bound = text;
    };
    dump.add_option_function<std::string>(name, set, help)->excludes(key, prefix);
  };
  dump_bound("--from", &KeyRange::start, "Only those to the keys from this one on");
  dump_bound("--to", &KeyRange::end, "Only those to the keys before this one");
  prefix->excludes(key);
  dump.add_option_function<std::string>(
      "--by", [&config](const std::string& writer) { config.dump.writer = writer; },
      "Only the changes of this writer");
  dump.add_flag("--json", config.dump.json, "Print an object for each change to a key");

  CLI::App& restore =
      tool("restore", Command::kRestore, "Fill an empty data directory from a backup");
  AddPath(restore, "--backup", source.backup, "What `baton backup` wrote", "FILE")->required();
  AddPath(restore, "--archive", source.archive, "Go on with the commits archived here");
  CLI::Option* const version =
      AddVersion(restore, "--until-version", source.until_version, "The last commit to restore");
  AddTime(restore, "--until-time", source.until_time,
          "Leave out commits after this, as in 2026-03-01T09:30:00Z")
      ->excludes(version);

  CLI::App& salvage =
      tool("salvage", Command::kSalvage, "Say what can be kept of a damaged data directory");
  AddPath(salvage, "--into", config.into, "Write that as a new data directory");

  CLI::App& recover =
      tool("recover", Command::kRecover,
           "Say what a member holds, for when its cluster has lost its quorum for good");
  AddPath(recover, "--into", config.into, "Write that as a new data directory, of a lone server");

  CLI::App& import =
      tool("import-etcd", Command::kImportEtcd,
           "Fill an empty data directory with the keys and leases of a running etcd");
  import.add_option("--from", config.import.address, "Its address, or its URL")
      ->type_name("HOST:PORT")
      ->required();
  AddPath(import, "--ca", config.import.authority, "Use TLS, and trust this authority", "FILE");
  CLI::Option* const certificate =
      AddPath(import, "--cert", config.import.certificate, "Show this PEM certificate", "FILE");
  certificate->needs(
      AddPath(import, "--key", config.import.key, "Its key", "FILE")->needs(certificate));
  CLI::Option* const user = import.add_option("--user", config.import.user, "Log in as this user");
  user->needs(
      AddPath(import, "--password-file", config.import.password, "With this password", "FILE")
          ->needs(user));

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
  right("--admin", config.grant.admin,
        "May read, see locks, and see and cancel the transactions of its own name. With '', also "
        "everybody's, and may back up");
}

void DescribeServing(CLI::App& app, Config& config) {
  app.add_option("--listen", config.listen, "Address for gRPC; port 0 picks a free one")
      ->type_name("HOST:PORT");
  app.add_option("--http-listen", config.http_listen, "Address for /metrics, /livez and /readyz")
      ->type_name("HOST:PORT");
  app.add_option("--etcd-listen", config.etcd_listen, "Address for etcd's v3 API")
      ->type_name("HOST:PORT");
  app.add_option("--etcd-advertise", config.etcd_advertise,
                 "Where etcd's clients are told to find that, if not at the same address")
      ->type_name("HOST:PORT");
  app.add_flag("--insecure", config.insecure,
               "Allow addresses beyond loopback without TLS and tokens");
  AddAmount(app, "--threads", config.threads, kNumber.From(1, 1024), "Threads that serve requests");
  AddAmount(app, "--busy-poll-us", config.busy_poll_us, kNumber.From(0, 1000),
            "Microseconds for which a busy thread polls before it sleeps");
  AddChoice(app, "--log-format", config.log_format, "How the log is written",
            {{"text", LogFormat::kText}, {"json", LogFormat::kJson}});
  AddChoice(app, "--grant-order", config.database.grant_order, "Which waiter gets a lock next",
            {{"fifo", GrantOrder::kFifo}, {"contention", GrantOrder::kContention}});
}

void DescribeCluster(CLI::App& app, ClusterOptions& cluster) {
  const auto text = [&app](const std::string& name, std::string& target,
                           Status (*check)(std::string_view), const char* help) {
    const auto set = [name, &target, check](const std::string& given) {
      const Status valid = given.empty() ? Status() : check(given);
      if (!valid.ok()) throw CLI::ValidationError(name, valid.message());
      target = given;
    };
    return app.add_option_function<std::string>(name, set, help);
  };
  text("--node", cluster.name, CheckMemberName, "This server's name in its cluster")
      ->type_name("NAME");
  const auto set_founders = [&cluster](const std::string& list) {
    cluster.founders = Parsed("--peers", ParseFounders(list));
  };
  app.add_option_function<std::string>("--peers", set_founders,
                                       "Found a cluster of these, this node among them")
      ->type_name("NAME=HOST:PORT,...");
  text("--join", cluster.join, CheckMemberAddress, "Join the cluster of the member at this address")
      ->type_name("HOST:PORT");
  AddAmount(app, "--election-timeout", cluster.node.raft.election_timeout,
            kDuration.From(std::chrono::milliseconds(100), std::chrono::minutes(1)),
            "Least silence of the leader after which another is elected");
}

void DescribeStorage(CLI::App& app, DatabaseOptions& database) {
  AddPath(app, "--data-dir", database.directory, "Where the data lives; made if missing");
  AddChoice(app, "--durability", database.log.durability,
            "Sync commits before the reply, just after it, or keep nothing on disk",
            {{"sync", wal::Durability::kSync},
             {"async", wal::Durability::kAsync},
             {"none", wal::Durability::kNone}});
  AddAmount(app, "--wal-slots", database.log.slots, kNumber.From(1, 256),
            "Commits that can enter the log at once");
  AddAmount(app, "--wal-segment-size", database.log.segment_bytes, kSize, "Size of each log file");
  AddAmount(app, "--checkpoint-after", database.checkpoint_bytes, kSize,
            "New log that starts a checkpoint");
  AddAmount(app, "--checkpoint-interval", database.checkpoint_interval, kDuration,
            "Longest time between checkpoints");
  AddAmount(app, "--history", database.history_age, kHistoryAge,
            "How long the past is kept: 0 for until the next checkpoint, or never for no limit");
  AddAmount(app, "--watch-history", database.history_bytes, kSize.From(0, kSize.most),
            "Disk that the past may take; by default no more than a tenth");
  AddPath(app, "--archive-dir", database.archive_directory, "Where to keep a copy of every commit");
  AddAmount(app, "--archive-interval", database.archive_interval, kDuration,
            "Time between copies to the archive");
}

void DescribeReloaded(CLI::App& app, Config& config) {
  AddPath(app, "--tls-cert", config.tls.certificate, "Serve TLS with this PEM chain", "FILE");
  AddPath(app, "--tls-key", config.tls.key, "Its PEM key", "FILE");
  AddPath(app, "--tls-client-ca", config.tls.client_authority,
          "Require client certificates from these authorities", "FILE");
  AddPath(app, "--tls-peer-ca", config.tls.peer_authority,
          "Trust these authorities for other members' certificates, and not the system's", "FILE");
  AddPath(app, "--tokens", config.tokens, "Require one of the tokens in this file", "FILE");
  AddPath(app, "--cluster-secret", config.cluster_secret,
          "Require members to prove that they know the secret in this file", "FILE");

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
  AddAmount(app, "--max-idempotency-ttl", limits.idempotency_ttl_max, kDuration,
            "Longest that a request may ask for instead");

  AddAmount(app, "--slow-transaction", config.limits.slow_transaction, kDuration,
            "Log the transactions that take this long");
  AddAmount(app, "--drain-timeout", config.drain_timeout, kDuration,
            "Time for clients to take their last replies on SIGTERM");
  app.add_option("--log-level", config.log_level, "Least level of the messages to log")
      ->check(CLI::IsMember({"debug", "info", "warn", "error"}));
}

// Gives the setting to its option, unless a source that ranks higher has done so.
Status Apply(const Setting& setting, CLI::App& app, Config& config) {
  if (!config.given.try_emplace(setting.name, setting).second) return {};
  CLI::Option& option = *app.get_option("--" + setting.name);
  // Some versions of CLI11 accept this.
  if (option.get_expected_min() == 0 && setting.value.empty()) {
    return Error(Code::kInvalidArgument, "{}: {} is true or false", setting.origin, setting.name);
  }
  try {
    option.add_result(setting.value)->run_callback();
  } catch (const CLI::ParseError& refusal) {
    return Error(Code::kInvalidArgument, "{}: {}", setting.origin, refusal.what());
  }
  return {};
}

Status ApplyFile(const std::vector<std::string>& names, CLI::App& app, Config& config) {
  const Result<std::vector<Setting>> lines = ReadConfigFile(config.file);
  BATON_TRY(lines);
  for (const Setting& line : *lines) {
    if (std::ranges::count(names, line.name) == 0 || line.name == "config") {
      return Error(Code::kInvalidArgument, "{}: there is no setting {}", line.origin,
                   QuoteBriefly(line.name));
    }
    BATON_TRY(Apply(line, app, config));
    if (const Setting& winner = config.given.at(line.name); winner.value != line.value) {
      config.warnings.push_back(fmt::format("ignoring {} in {}, because {} sets it to {}",
                                            line.name, line.origin, winner.origin,
                                            Quote(winner.value)));
    }
  }
  return {};
}

// After the flags, in their order of precedence.
Status AddOtherSources(CLI::App& app, Config& config) {
  std::vector<std::string> names;
  for (const CLI::Option* const option : app.get_options()) {
    const std::string& name = option->get_lnames().front();
    if (name == "help" || name == "version") continue;
    names.push_back(name);
    if (!option->empty()) config.given[name] = {name, option->results().back(), "a flag"};
  }
  const Result<Environment> environment = Environment::Read(names);
  BATON_TRY(environment);
  for (const std::string& variable : environment->unknown) {
    config.warnings.push_back(fmt::format("ignoring {}, which is no setting", Quote(variable)));
  }

  for (const Setting& setting : environment->settings) BATON_TRY(Apply(setting, app, config));
  // A default may name the file.
  const auto file = std::ranges::find(environment->defaults, "config", &Setting::name);
  if (file != environment->defaults.end()) BATON_TRY(Apply(*file, app, config));
  if (!config.file.empty()) BATON_TRY(ApplyFile(names, app, config));
  for (const Setting& setting : environment->defaults) BATON_TRY(Apply(setting, app, config));
  return {};
}

void CheckTls(const TlsFiles& tls) {
  if (tls.certificate.empty() && !(tls.key.empty() && tls.client_authority.empty())) {
    throw CLI::RequiresError(tls.key.empty() ? "--tls-client-ca" : "--tls-key", "--tls-cert");
  }
  if (!tls.certificate.empty() && tls.key.empty()) {
    throw CLI::RequiresError("--tls-cert", "--tls-key");
  }
  if (tls.certificate.empty() && !tls.peer_authority.empty()) {
    throw CLI::RequiresError("--tls-peer-ca", "--tls-cert");
  }
}

void CheckCluster(const ClusterOptions& cluster) {
  if (!cluster.founders.empty() && !cluster.join.empty()) {
    throw CLI::ExcludesError("--peers", "--join");
  }
  if (cluster.name.empty() && cluster.has_any()) {
    throw CLI::RequiresError(cluster.join.empty() ? "--peers" : "--join", "--node");
  }
  if (!cluster.founders.empty() && !cluster.founders.contains(cluster.name)) {
    throw CLI::ValidationError("--peers", "it must include this node, " + Quote(cluster.name));
  }
}

void CheckEtcd(const Config& config) {
  if (!config.etcd_advertise.empty()) {
    if (config.etcd_listen.empty()) throw CLI::RequiresError("--etcd-advertise", "--etcd-listen");
    const Status valid = CheckMemberAddress(config.etcd_advertise);
    if (!valid.ok()) throw CLI::ValidationError("--etcd-advertise", valid.message());
  }
  if (!config.etcd_listen.empty() && config.database.log.durability == wal::Durability::kNone) {
    throw CLI::ValidationError("--etcd-listen",
                               "etcd's API needs the history, and --durability none keeps none");
  }
}

// Sets what follows from other settings.
void Derive(const CLI::App& app, Config& config) {
  // Enough to get from one checkpoint to the next on recycled segments, without being slowed.
  wal::LogOptions& log = config.database.log;
  const std::uint64_t cycle_bytes = std::min(config.database.checkpoint_bytes, 1024 * kGiB);
  log.spare_bytes_max = 2 * cycle_bytes;
  log.slowdown_bytes = std::max(log.slowdown_bytes, 4 * std::max(cycle_bytes, log.segment_bytes));
  replication::NodeOptions& node = config.cluster.node;
  node.retained_bytes_max = 4 * cycle_bytes;
  node.raft.heartbeat_interval = node.raft.election_timeout / 10;

  // etcd's clients compact by themselves, and count on all that they have not.
  if (!config.etcd_listen.empty() && app.count("--history") == 0) {
    config.database.history_age = kDurationMax;
  }
  if (std::uint64_t& bytes = config.database.history_bytes; app.count("--watch-history") == 0) {
    bytes = std::min(bytes, CapacityOf(config.database.directory) / 10);
  }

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
  config.threads = std::max(1, UsableCores() / 2);
  // Resident memory may reach 1.2 times the limit, and the kernel needs some too.
  config.database.limits.memory_bytes =
      std::max(kMemoryBytesMin, AvailableMemory() / 4 * 3 / kMiB * kMiB);

  CLI::App app("Baton: an in-memory key-value server with serializable transactions.",
               "baton-server");
  app.footer(
      "Each setting is also a key of the config file, and a variable such as BATON_DATA_DIR.");
  app.option_defaults()->always_capture_default()->take_last();
  app.set_version_flag("--version", BATON_VERSION);
  AddPath(app, "--config", config.file, "File of `name = value` lines", "FILE");
  DescribeTools(app, config);
  DescribeServing(app, config);
  DescribeStorage(app, config.database);
  DescribeCluster(app, config.cluster);
  app.option_defaults()->group(kReloaded);
  DescribeReloaded(app, config);

  try {
    app.parse(std::vector(config.arguments.rbegin(), config.arguments.rend()));  // As CLI11 wants.
    if (const Status added = AddOtherSources(app, config); !added.ok()) {
      return Exit{true, added.message() + "\n"};
    }
    CheckTls(config.tls);
    CheckCluster(config.cluster);
    CheckEtcd(config);
  } catch (const CLI::ParseError& outcome) {
    std::ostringstream text;
    const bool failed = app.exit(outcome, text, text) != 0;
    return Exit{failed, text.str()};
  }
  Derive(app, config);
  return config;
}

}  // namespace baton::server
