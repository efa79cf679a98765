#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace baton {

// The directories of the control groups whose limits bind this process: its own and their parents,
// in version 2 and for `controller` in version 1. In a container, only the topmost may exist.
// `root` has proc/ and sys/.
std::vector<std::filesystem::path> ControlGroups(std::string_view controller,
                                                 const std::filesystem::path& root);

}  // namespace baton
