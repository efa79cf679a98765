#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "ops/restore.h"
#include "server/access/certificates.h"
#include "server/access/tokens.h"
#include "server/limits.h"
#include "server/monitoring/logging.h"
#include "txn/options.h"

namespace baton::server {

enum class Command : std::uint8_t { kServe, kCheck, kDump, kRestore, kSalvage, kToken };

struct Config {
  std::vector<std::string> arguments;  // To read it all again.
  Command command = Command::kServe;

  std::string listen = "127.0.0.1:7420";
  std::string http_listen;  // Empty for none.
  bool insecure = false;
  TlsFiles tls;
  Path tokens;  // Empty for none.
  int threads = 1;
  std::uint64_t busy_poll_us = kBusyPollDefault.count();
  std::string log_level = "info";
  LogFormat log_format = LogFormat::kText;
  std::chrono::milliseconds drain_timeout = std::chrono::seconds(5);
  ServerLimits limits;
  DatabaseOptions database{.directory = "./baton-data", .log = {.history_bytes = 256 * kMiB}};

  // The settings that a reload cannot change, as they were spelled.
  std::map<std::string, std::string> fixed;
  // BATON_* variables that are nobody's setting, nor look like a mistyped one.
  std::vector<std::string> unknown_variables;

  // For the commands other than kServe.
  RestoreOptions restore;
  Position dump_after = 0;
  Path salvage_into;
  Grant grant;
};

// The program should print this and end: the help, the version, or what is wrong.
struct Exit {
  bool failed;
  std::string text;
};

// Flags beat BATON_* variables, which beat the file named by --config.
std::variant<Config, Exit> ReadConfig(std::vector<std::string> arguments);

}  // namespace baton::server
