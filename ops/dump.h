#pragma once

// Commits as text or JSON, for finding the one to restore up to, or what a salvage would drop.

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/file_system.h"
#include "storage/versions/record.h"

namespace baton {

struct DumpOptions {
  Position after = 0;
  Position until = kNever;  // Included.
  std::function<void(std::string_view line)> print;
  // With a range, only changes to users' keys are printed. Likewise with `json`.
  std::optional<KeyRange> range;
  std::optional<std::string> writer;
  bool json = false;
  // As `after` and `until`, by each commit's own stamp.
  std::optional<UnixMillis> after_time;
  std::optional<UnixMillis> until_time;
};

// Prints what a data directory's history and then its log hold. Prints damage in its place and goes
// on, and then returns the first.
Status DumpLog(FileSystem& files, const Path& directory, const DumpOptions& options);

// Prints what each log's folder in an archive holds, and likewise.
Status DumpArchive(FileSystem& files, const Path& root, const DumpOptions& options);

}  // namespace baton
