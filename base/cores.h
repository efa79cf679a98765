#pragma once

#include <filesystem>

namespace baton {

// The cores that the calling thread may run on, or the least quota of its control groups, rounded
// up, if that is less. At least 1. `root` has proc/ and sys/.
int UsableCores(const std::filesystem::path& root = "/");

}  // namespace baton
