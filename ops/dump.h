#pragma once

// Commits as text, for finding the one to restore up to, or what a salvage would drop.

#include <functional>
#include <string_view>

#include "base/file_system.h"
#include "storage/versions/record.h"

namespace baton {

struct DumpOptions {
  Position after = 0;
  Position until = kNever;  // Included.
  std::function<void(std::string_view line)> print;
};

// Prints what a data directory's log holds. Prints damage in its place and goes on, and then
// returns the first.
Status DumpLog(FileSystem& files, const Path& directory, const DumpOptions& options);

// Prints what each log's folder in an archive holds, and likewise.
Status DumpArchive(FileSystem& files, const Path& root, const DumpOptions& options);

}  // namespace baton
