#include "replication/log_retention.h"

#include <algorithm>

namespace baton::replication {
namespace {

// What every node keeps in case it is elected, and finds another a little behind.
constexpr LogIndex kEntriesForSuccessor = 4096;

}  // namespace

std::optional<LogIndex> LogRetention::NeededAfter(const Raft& raft, MemberId self,
                                                  const wal::Log::Stats& log,
                                                  bool is_compacting) const {
  if (log.short_of_room || log.awaits_cut) return std::nullopt;  // Commits come first.
  // There is no bound on what follows a snapshot, or a slow transfer would never catch up.
  LogIndex needed = raft.LogNeededAfter();
  if (log.full_segment_bytes > log.unapplied_bytes + bytes_max) return needed;

  if (!is_compacting) {
    needed = std::min(needed, raft.commit() - std::min(raft.commit(), kEntriesForSuccessor));
  }
  for (const Member& member : raft.log().membership().members()) {
    if (!raft.is_leader() || member.id == self || member.is_placeholder()) continue;
    if (is_compacting && !raft.IsResponsive(member.id)) continue;
    const Progress progress = raft.ProgressOf(member.id);
    // Both kinds lack entries that are gone. One that is cut off may not have been sent a snapshot
    // yet, and one that has been may never have matched.
    const bool is_cut_off = progress.match != 0 && progress.match < raft.log().base().index;
    if (!is_cut_off && !progress.needs_snapshot) needed = std::min(needed, progress.match);
  }
  return needed;
}

}  // namespace baton::replication
