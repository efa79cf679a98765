#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "baton/status.h"
#include "replication/membership.h"
#include "txn/figure.h"

namespace baton::replication {

// What one node knows of its cluster at one moment. Immutable once it is shared.
struct View {
  struct MemberState : Member {
    Position position = 0;  // It has synced the log up to here. Only a leader knows that of others.
    bool is_answering = false;
  };

  const MemberState* Find(MemberId id) const;
  const MemberState* Find(std::string_view name) const;

  std::vector<Figure> Figures() const;

  std::uint64_t cluster = 0;
  MemberId self = 0;
  Term term = 0;
  MemberId leader = 0;  // 0 if it knows none. It may be this node, before that serves.
  // To whom this node is handing over, or has, until the next leader is known.
  MemberId successor = 0;
  // As Leadership::tenure. It is not 0 while this node serves.
  std::uint64_t tenure = 0;
  bool is_caught_up = false;  // See CatchUp.

  std::vector<MemberState> members;  // As they are in force, by id.
  Membership committed;
  LogIndex committed_index = 0;

  std::uint64_t lag_entries = 0;  // On a leader, of its slowest follower. Else its own to apply.
  std::uint64_t leader_changes = 0;
  std::uint64_t snapshots_sent = 0;
  Position compacted = 0;  // The floor of the last compaction that this node has finished.
  std::uint64_t compaction_tries = 0;
  Status compaction_failure;  // Of the last of those. It is tried again.

  // Why the node has stopped, if it has. If it `needs_reload` that is no failure: its memory is no
  // longer what its files say, and it should be opened again.
  Status ended;
  bool needs_reload = false;
};

}  // namespace baton::replication
