#pragma once

#include <span>
#include <string>
#include <variant>

#include "txn/options.h"

namespace baton::server {

struct Config {
  std::string listen = "127.0.0.1:7420";
  bool insecure = false;
  int threads = 1;
  std::string log_level = "info";
  DatabaseOptions database{.directory = "./baton-data"};
};

// The program should end with this status. The help, or what is wrong, has been printed.
struct Exit {
  int status;
};

// Flags beat BATON_* variables, which beat the file named by --config. Call before starting
// threads.
std::variant<Config, Exit> ReadConfig(std::span<char*> arguments);

}  // namespace baton::server
