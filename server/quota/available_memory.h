#pragma once

#include <cstdint>

#include "base/file_system.h"

namespace baton::server {

// The machine's memory, or the least limit of this process's control groups if that is less. `root`
// has proc/ and sys/.
std::uint64_t AvailableMemory(const Path& root = "/");

}  // namespace baton::server
