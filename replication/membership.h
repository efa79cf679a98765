#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "baton/status.h"
#include "replication/log_entry.h"

namespace baton::replication {

// Names one data directory, and never another: a node that has lost its disk has forgotten its
// votes, so it comes back as a new member. 0 stands for nobody.
using MemberId = std::uint64_t;

struct Member {
  // Ids from here on keep a place for a node that has yet to ask for it.
  static constexpr MemberId kFirstPlaceholder = UINT64_MAX - 255;

  bool is_placeholder() const { return id >= kFirstPlaceholder; }

  MemberId id = 0;
  std::string name;
  std::string address;
  bool is_voter = false;  // If not, it is a *standby*: it gets the log, but counts in no quorum.

  bool operator==(const Member&) const = default;
};

// The refusal of a node that has a member's name, but not its id.
Status HasAnotherDirectory(std::string_view name);

// The members of a cluster. Immutable.
//
// Invariant: they are sorted by id, and no two share an id, a name or an address. There is a voter,
//            except in the default, which is what a node knows before it has joined.
class Membership {
 public:
  static constexpr std::size_t kMembersMax = 15;
  static constexpr std::size_t kTextBytesMax = 300;  // Fits any host name with its port.

  Membership() = default;

  // Both fail with INVALID_ARGUMENT, naming what is wrong.
  static Result<Membership> Of(std::vector<Member> members);
  static Result<Membership> Decode(std::string_view bytes);

  std::string Encode() const;
  LogEntry ToEntry(Term term) const;

  std::span<const Member> members() const { return members_; }
  const Member* Find(MemberId id) const;  // Null for a stranger.
  bool IsVoter(MemberId id) const;
  std::size_t voter_count() const;

  // Whether more than half of the voters satisfy `predicate`, which takes an id.
  template <typename Predicate>
  bool HasQuorum(Predicate predicate) const {
    const std::size_t count = std::ranges::count_if(
        members_, [&](const Member& member) { return member.is_voter && predicate(member.id); });
    return count > voter_count() / 2;
  }

  bool operator==(const Membership&) const = default;

 private:
  std::vector<Member> members_;
};

}  // namespace baton::replication
