#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace baton::replication {

using Term = std::uint64_t;
using LogIndex = std::uint64_t;  // The first entry has 1.

// Two logs that have an entry with the same id are the same up to there. The default stands for
// the start of the log.
struct EntryId {
  LogIndex index = 0;
  Term term = 0;

  bool operator==(const EntryId&) const = default;
};

struct LogEntry {
  // Peers exchange these numbers.
  enum class Kind : std::uint8_t {
    kData = 0,        // Opaque to consensus.
    kOpening = 1,     // A leader's first. Once it commits, so has all that earlier terms left.
    kMembership = 2,  // Has an encoded Membership, which takes effect as soon as it is in a log.
  };

  Term term = 0;
  Kind kind = Kind::kData;
  // Shared, so that the disk and every follower are served from one copy. Null if empty.
  std::shared_ptr<const std::string> payload;

  std::string_view bytes() const { return payload ? std::string_view(*payload) : ""; }

  bool operator==(const LogEntry& other) const {
    return term == other.term && kind == other.kind && bytes() == other.bytes();
  }
};

}  // namespace baton::replication
