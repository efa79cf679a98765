#pragma once

#include <filesystem>
#include <system_error>

#include "base/file_system.h"

namespace baton {

// Makes the way to a directory durable. Someone else, or a run that was killed, may just have made
// any part of it. A part that is closed to us cannot be ours, so failures are ignored.
inline void SyncAncestors(FileSystem& files, const Path& directory) {
  (void)files.SyncDirectory(directory / "..");  // Wherever a link leads.
  std::error_code unknown;
  Path above = std::filesystem::absolute(directory, unknown).lexically_normal();
  while (above.has_relative_path()) {
    above = above.parent_path();
    (void)files.SyncDirectory(above);
  }
}

}  // namespace baton
