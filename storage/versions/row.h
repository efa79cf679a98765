#pragma once

#include <optional>
#include <string_view>

#include "storage/versions/record.h"

namespace baton {

// One version of one key, on its way between memory and a file. It owns nothing.
struct Row {
  KeySpace space;
  std::string_view key;
  std::optional<std::string_view> value;  // Nothing for a delete.
  Position commit;
  UnixMillis expires_at;  // In wall time. 0 for never.
};

// For a version that is present.
inline Row RowOf(const Record& record, const Version& version, const Clock& clock) {
  return {record.space(), record.key(), version.value(), version.commit,
          clock.ToWall(version.expires_at())};
}

}  // namespace baton
