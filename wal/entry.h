#pragma once

// In a cluster, the members agree on the log in pieces called entries. Consensus knows an entry by
// its index and its term, and the engine knows it by the positions that it covers.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wal/format.h"

namespace baton::wal {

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
  // Peers exchange these numbers, and files hold them.
  enum class Kind : std::uint8_t {
    kData = 0,        // The next bytes of the stream, all whole records.
    kOpening = 1,     // A leader's first. Once it commits, so has all that earlier terms left.
    kMembership = 2,  // Has the list of members, which takes effect as soon as it is in a log.
    kCompaction = 3,  // Has the history's new floor, as a varint.
  };
  static constexpr Kind kLastKind = Kind::kCompaction;

  Term term = 0;
  Kind kind = Kind::kData;
  // Shared, so that the disk and every follower are served from one copy. Null if empty.
  std::shared_ptr<const std::string> payload;

  std::string_view bytes() const { return payload ? std::string_view(*payload) : ""; }

  // How far it moves the position. An opening jumps, as a restart does, over all that the leader
  // before can have reserved. So no version ever names two commits.
  Position length() const {
    return kind == Kind::kData ? bytes().size() : kind == Kind::kOpening ? kRestartGap : 0;
  }

  bool operator==(const LogEntry& other) const {
    return term == other.term && kind == other.kind && bytes() == other.bytes();
  }
};

// What one flush of a member's log holds. docs/storage.md has the byte layout.
struct EntryBatch {
  // The log's last entry as the flush began, which shows a reader whether it has missed a flush.
  EntryId before;
  // The entry that these follow, and where that ends. If it is not `before`, they supersede all
  // that had followed it. That is how the log is truncated, without writing any block twice.
  EntryId previous;
  Position start = 0;
  LogIndex commit = 0;            // Known to have committed, so recovery may apply as much.
  std::vector<LogEntry> entries;  // None in a seal.

  EntryId last() const;
  Position end() const;

  std::string Encode() const;
  static std::optional<EntryBatch> Decode(std::string_view bytes);
};

// What a checkpoint keeps of the entries that it replaces, apart from their data.
struct EntrySummary {
  EntryId last;
  LogIndex membership_index = 0;  // 0 until the node has been told of any members.
  std::string membership;
  Position floor = 0;  // The highest that a compaction has asked for.

  // Takes in the entry with this id, which follows `last`.
  void Add(EntryId id, const LogEntry& entry);

  std::string Encode() const;
  // No bytes give the default.
  static std::optional<EntrySummary> Decode(std::string_view bytes);
};

}  // namespace baton::wal
