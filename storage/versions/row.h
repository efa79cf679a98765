#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/coding.h"
#include "storage/versions/record.h"

namespace baton {

// One version of one key, on its way between memory and a file. It owns nothing.
struct Row {
  KeySpace space;
  std::string_view key;
  std::optional<std::string_view> value;  // Nothing for a delete.
  Position commit;
  UnixMillis expires_at;  // In wall time, as are the other times. 0 for never.
  Metadata metadata;

  // Only the log and the history know these.
  UnixMillis time = 0;
  std::string_view writer;
  bool expired = false;  // The delete was a lifetime or a lease running out.
};

inline Metadata ToWall(Metadata metadata, const Clock& clock) {
  metadata.delayed_until = clock.ToWall(metadata.delayed_until);
  return metadata;
}

inline Metadata ToSteady(Metadata metadata, const Clock& clock) {
  metadata.delayed_until = clock.ToSteady(metadata.delayed_until);
  return metadata;
}

// For a version that is present.
inline Row RowOf(const Record& record, const Version& version, const Clock& clock) {
  return {record.space(),
          record.key(),
          version.value(),
          version.commit,
          clock.ToWall(version.expires_at()),
          ToWall(version.metadata(), clock)};
}

// Rows in files. docs/storage.md has the byte layouts.

// Files leave out the creation of a key that has been written only once: a commit is encoded before
// its position is known. This puts it back.
inline Metadata WithCreation(Metadata metadata, Position commit) {
  if (metadata.writes > 1) return metadata;
  metadata.created = commit;
  metadata.writes = 1;
  return metadata;
}

// Whether there is anything for PutMetadata to store.
inline bool IsWorthStoring(const Metadata& metadata) {
  return metadata.writes > 1 || metadata.lease != 0 || metadata.delayed_until != 0;
}

inline constexpr std::size_t kMetadataBytesMax = 1 + 4 * kVarintBytesMax;

void PutMetadata(Encoder& out, const Metadata& metadata);
// This and TakeChange return false if the bytes are malformed.
[[nodiscard]] bool TakeMetadata(Decoder& decoder, Metadata& metadata);

// A *change* is all of a row but its space and its key.
void PutChange(std::string& out, const Row& row);
[[nodiscard]] bool TakeChange(Decoder& decoder, Row& row);

}  // namespace baton
