#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <variant>

#include "ops/restore.h"
#include "txn/options.h"

namespace baton::server {

enum class Command : std::uint8_t { kServe, kCheck, kDump, kRestore, kSalvage };

struct Config {
  Command command = Command::kServe;
  std::string listen = "127.0.0.1:7420";
  bool insecure = false;
  int threads = 1;
  std::string log_level = "info";
  DatabaseOptions database{.directory = "./baton-data", .log = {.history_bytes = 256 * kMiB}};

  // For the commands other than kServe.
  RestoreOptions restore;
  Position dump_after = 0;
  Path salvage_into;
};

// The program should end with this status. The help, or what is wrong, has been printed.
struct Exit {
  int status;
};

// Flags beat BATON_* variables, which beat the file named by --config. Call before starting
// threads.
std::variant<Config, Exit> ReadConfig(std::span<char*> arguments);

}  // namespace baton::server
