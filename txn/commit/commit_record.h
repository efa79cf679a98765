#pragma once

// What a commit writes to the log. docs/storage.md has the byte layout.
//
// A record holds resulting values and absolute times, never operations, so replay needs nothing but
// the record. An empty one is a fence.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/coding.h"
#include "baton/status.h"
#include "storage/versions/row.h"

namespace baton {

struct Mutation {
  enum class Kind : std::uint8_t { kPut = 0, kDelete = 1, kExpire = 2 };

  Kind kind;
  KeySpace space;
  std::string_view key;
  std::string_view value;     // Of a put.
  UnixMillis expires_at = 0;  // Of a put; 0 for never.
  Metadata metadata;          // Of a put. See WithCreation.

  Row At(Position commit) const {
    if (kind != Kind::kPut) return {space, key, std::nullopt, commit, 0};
    return {space, key, value, commit, expires_at, WithCreation(metadata, commit)};
  }

  bool operator==(const Mutation&) const = default;
};

// What a mutation takes beyond its key and value, at most. Also enough for the start of a record,
// beyond its writer.
inline constexpr std::size_t kMutationOverheadBytes = 64;

void BeginCommitRecord(std::string& record, UnixMillis time, std::string_view writer = {});
void AppendMutation(std::string& record, const Mutation& mutation);

// Takes a record's mutations one by one. The bytes are not trusted, and must outlive it.
//
// Threads: one at a time.
class CommitReader {
 public:
  explicit CommitReader(std::string_view record);

  UnixMillis time() const { return time_; }  // 0 for a fence.
  std::string_view writer() const { return writer_; }

  // Nothing at the end, or at what is malformed.
  std::optional<Mutation> Next();

  // One of its mutations, with all that the record says of that.
  Row ChangeOf(const Mutation& mutation, Position commit) const;

  // Skips the rest, and tells whether the whole record was well-formed.
  Status Check();

 private:
  Decoder decoder_;
  UnixMillis time_ = 0;
  std::string_view writer_;
  bool malformed_ = false;
};

}  // namespace baton
