#include "replication/view.h"

#include <algorithm>

namespace baton::replication {

const View::MemberState* View::Find(MemberId id) const {
  const auto found = std::ranges::find(members, id, &Member::id);
  return found == members.end() ? nullptr : &*found;
}

const View::MemberState* View::Find(std::string_view name) const {
  const auto found = std::ranges::find(members, name, &Member::name);
  return found == members.end() ? nullptr : &*found;
}

std::vector<Figure> View::Figures() const {
  using enum Figure::Kind;
  const auto count = [this](auto predicate) -> std::uint64_t {
    return std::ranges::count_if(members, predicate);
  };
  const auto is_silent = [this](const MemberState& member) {
    return leader == self && !member.is_answering;
  };
  return {
      {kLevel, "members", members.size(), "Members of the cluster"},
      {kLevel, "voters", count(&Member::is_voter), "Those of them that count in a quorum"},
      {kLevel, "has_leader", leader != 0, "1 while this node knows a leader"},
      {kLevel, "is_leader", tenure != 0, "1 while this node leads"},
      {kLevel, "term", term, "The number of the latest election"},
      {kCount, "leader_changes", leader_changes, "Leaders that this node has seen"},
      {kLevel, "silent_members", count(is_silent), "On the leader, members that do not answer"},
      {kLevel, "lag_entries", lag_entries,
       "Committed entries that the leader's slowest follower lacks, or that a follower has to "
       "apply"},
      {kCount, "snapshots_sent", snapshots_sent, "Snapshots that this node has sent or tried to"},
  };
}

}  // namespace baton::replication
