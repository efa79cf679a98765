#pragma once

// What the members of a cluster say to each other. docs/consensus.md has the byte layout.

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "baton/status.h"
#include "replication/log_entry.h"
#include "replication/log_outline.h"
#include "replication/membership.h"

namespace baton::replication {

// A *pre-vote* asks whether the sender would win the message's term, and changes nothing. So a node
// that has been cut off does not come back with a term that deposes a healthy leader.
struct VoteRequest {
  EntryId last;
  bool is_pre_vote = false;
  bool is_transfer = false;  // The leader has asked for this election.

  bool operator==(const VoteRequest&) const = default;
};

struct VoteReply {
  bool granted = false;
  bool is_pre_vote = false;

  bool operator==(const VoteReply&) const = default;
};

// Without entries, it is a heartbeat.
struct AppendRequest {
  static constexpr std::size_t kEntriesMax = 1024;

  EntryId previous;
  LogIndex commit = 0;
  std::vector<LogEntry> entries;

  bool operator==(const AppendRequest&) const = default;
};

// Answers an InstallSnapshot too.
struct AppendReply {
  LogIndex rejected = 0;  // The request's `previous` if the follower lacks that, and else 0.
  // After a success, the follower has synced the leader's log up to here. After a rejection, the
  // logs agree up to here at most.
  LogIndex last = 0;

  bool operator==(const AppendReply&) const = default;
};

// Comes behind the checkpoint's files, once those are safe on the receiver's disk. Its owner
// deletes them if Raft::Receive returns without having installed them.
struct InstallSnapshot {
  Snapshot snapshot;

  bool operator==(const InstallSnapshot&) const = default;
};

// Tells a follower whose log ends at `last` to stand for election at once.
struct TimeoutNow {
  EntryId last;

  bool operator==(const TimeoutNow&) const = default;
};

// Asks whether the receiver is still in the message's term. See ReadIndex.
struct ConfirmRequest {
  std::uint64_t round = 0;

  bool operator==(const ConfirmRequest&) const = default;
};

struct ConfirmReply {
  std::uint64_t round = 0;

  bool operator==(const ConfirmReply&) const = default;
};

// Tells a follower how much it has reported as synced in this term, when it seems to have less.
struct Reminder {
  LogIndex synced = 0;

  bool operator==(const Reminder&) const = default;
};

struct Message {
  // Peers exchange the place of each in this list.
  using Body = std::variant<VoteRequest, VoteReply, AppendRequest, AppendReply, InstallSnapshot,
                            TimeoutNow, ConfirmRequest, ConfirmReply, Reminder>;

  MemberId from = 0;
  MemberId to = 0;
  Term term = 0;
  Body body;

  std::string Encode() const;
  // Fails with INVALID_ARGUMENT if the bytes are no message. The result has yet to be checked.
  static Result<Message> Decode(std::string_view bytes);

  // Fails with INVALID_ARGUMENT if no member could have sent this, whatever its state.
  Status Check() const;

  bool operator==(const Message&) const = default;
};

}  // namespace baton::replication
