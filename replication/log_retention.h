#pragma once

#include <cstdint>
#include <optional>

#include "replication/raft.h"
#include "wal/log.h"

namespace baton::replication {

// How much log a member keeps beyond what its own restart needs. Whoever has fallen further behind
// than that must be sent a snapshot.
struct LogRetention {
  // Gives the entry after which the files should be kept, or nothing if they need not be at all.
  // While a compaction is under way, nothing is kept for members that are away.
  std::optional<LogIndex> NeededAfter(const Raft& raft, MemberId self, const wal::Log::Stats& log,
                                      bool is_compacting) const;

  std::uint64_t bytes_max;
};

}  // namespace baton::replication
