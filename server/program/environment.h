#pragma once

#include <string>
#include <vector>

#include "baton/status.h"
#include "server/program/setting.h"

namespace baton::server {

// What the BATON_* variables say. An empty one counts as unset.
struct Environment {
  // `names` are those of the settings. Refuses a variable that looks like one of them mistyped.
  static Result<Environment> Read(const std::vector<std::string>& names);

  std::vector<Setting> settings;  // As BATON_DATA_DIR.
  std::vector<Setting> defaults;  // As BATON_DEFAULT_DATA_DIR.
  // These cannot all be refused: Kubernetes sets BATON_PORT for a service named baton.
  std::vector<std::string> unknown;
};

}  // namespace baton::server
