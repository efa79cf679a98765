#include "base/control_groups.h"

#include <fmt/core.h>

#include <fstream>
#include <string>

namespace baton {

std::vector<std::filesystem::path> ControlGroups(std::string_view controller,
                                                 const std::filesystem::path& root) {
  std::vector<std::filesystem::path> groups;
  std::ifstream lines(root / "proc/self/cgroup");
  // "0::/path" in version 2, and "4:cpu,cpuacct:/path" in version 1.
  std::string number;
  std::string controllers;
  for (std::string path; std::getline(lines, number, ':') &&
                         std::getline(lines, controllers, ':') && std::getline(lines, path);) {
    std::filesystem::path mount = root / "sys/fs/cgroup";
    if (!controllers.empty()) {
      const std::string list = fmt::format(",{},", controllers);
      if (list.find(fmt::format(",{},", controller)) == std::string::npos) continue;
      mount /= controller;
    }
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      groups.push_back(mount / group);
      if (group.empty()) break;
    }
  }
  return groups;
}

}  // namespace baton
