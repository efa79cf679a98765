#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "ops/dump.h"
#include "ops/restore.h"
#include "proto/poll_policy.h"
#include "server/access/certificates.h"
#include "server/access/tokens.h"
#include "server/cluster/options.h"
#include "server/etcd/import.h"
#include "server/monitoring/logging.h"
#include "server/program/setting.h"
#include "server/quota/limits.h"
#include "txn/options.h"

namespace baton::server {

enum class Command : std::uint8_t {
  kServe,
  kSettings,
  kCheck,
  kDump,
  kRestore,
  kSalvage,
  kRecover,
  kImportEtcd,
  kToken
};

// All that baton-server has been told, by flags, variables and the config file.
struct Config {
  std::vector<std::string> arguments;  // To read it all again.
  Command command = Command::kServe;

  Path file;  // Empty for none.
  std::string listen = "127.0.0.1:7420";
  std::string http_listen;     // Empty for none.
  std::string etcd_listen;     // Likewise.
  std::string etcd_advertise;  // Empty for `etcd_listen`.
  bool insecure = false;
  TlsFiles tls;
  Path tokens;  // Empty for none.
  ClusterOptions cluster;
  Path cluster_secret;  // Empty for none.
  std::uint64_t threads = 1;
  std::uint64_t busy_poll_us = wire::kServerPollDefault.count();
  std::string log_level = "info";
  LogFormat log_format = LogFormat::kText;
  std::chrono::milliseconds drain_timeout = std::chrono::seconds(5);
  ServerLimits limits;
  DatabaseOptions database{.directory = "./baton-data"};

  // The settings that a reload cannot change, as they were spelled.
  std::map<std::string, std::string> fixed;
  // Those that are not left at their defaults, by name.
  std::map<std::string, Setting> given;
  // Of variables and lines that have no effect.
  std::vector<std::string> warnings;

  // For the commands other than kServe.
  RestoreOptions restore;
  DumpOptions dump;
  Path into;  // For kSalvage and kRecover.
  etcd::ImportOptions import;
  Grant grant;
};

// The program should print this and end: the help, the version, or what is wrong.
struct Exit {
  bool failed;
  std::string text;
};

// Flags beat BATON_* variables, which beat the file named by --config, which beats
// BATON_DEFAULT_* variables.
std::variant<Config, Exit> ReadConfig(std::vector<std::string> arguments);

}  // namespace baton::server
