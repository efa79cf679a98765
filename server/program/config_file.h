#pragma once

#include <vector>

#include "base/file_system.h"
#include "baton/status.h"
#include "server/program/setting.h"

namespace baton::server {

// The file is TOML without tables or arrays, in which a value that is one plain word, such as 10s
// or /srv/baton, needs no quotes. Gives the settings in the file's order. A failure names the line.
Result<std::vector<Setting>> ReadConfigFile(const Path& file);

}  // namespace baton::server
