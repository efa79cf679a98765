#include "replication/libraft_types.h"

#include <variant>

namespace baton::replication {
namespace {

// The first in which a vote's reply says whether it is a pre-vote. Without that, libraft would
// count one for the other.
constexpr unsigned char kVersion = 2;

struct FillMessage {
  void operator()(const VoteRequest& request) const {
    out.type = RAFT_REQUEST_VOTE;
    out.request_vote = {.version = kVersion,
                        .term = term,
                        .candidate_id = out.server_id,
                        .last_log_index = request.last.index,
                        .last_log_term = request.last.term,
                        .disrupt_leader = request.is_transfer,
                        .pre_vote = request.is_pre_vote};
  }
  void operator()(const VoteReply& reply) const {
    out.type = RAFT_REQUEST_VOTE_RESULT;
    out.request_vote_result = {.version = kVersion,
                               .term = term,
                               .vote_granted = reply.granted,
                               .pre_vote = reply.is_pre_vote};
  }
  void operator()(const AppendRequest& request) const {
    out.type = RAFT_APPEND_ENTRIES;
    out.append_entries = {.term = term,
                          .prev_log_index = request.previous.index,
                          .prev_log_term = request.previous.term,
                          .leader_commit = request.commit};
  }
  void operator()(const AppendReply& reply) const {
    out.type = RAFT_APPEND_ENTRIES_RESULT;
    out.append_entries_result = {
        .term = term, .rejected = reply.rejected, .last_log_index = reply.last};
  }
  void operator()(const InstallSnapshot& request) const {
    const raft_snapshot_metadata snapshot = ToLibraft(request.snapshot);
    out.type = RAFT_INSTALL_SNAPSHOT;
    out.install_snapshot = {.term = term,
                            .last_index = snapshot.index,
                            .last_term = snapshot.term,
                            .conf = snapshot.configuration,
                            .conf_index = snapshot.configuration_index};
  }
  void operator()(const TimeoutNow& request) const {
    out.type = RAFT_TIMEOUT_NOW;
    out.timeout_now = {
        .term = term, .last_log_index = request.last.index, .last_log_term = request.last.term};
  }
  void operator()(const auto& /*confirmation*/) const { BATON_CHECK(false); }

  raft_message& out;
  Term term;
};

}  // namespace

std::string LibraftAddress(MemberId id) { return std::to_string(id); }

// In the order of ids. A leader keeps its view of each member by place, and carries that over to a
// new configuration of the same size.
raft_configuration ToLibraft(const Membership& membership) {
  raft_configuration configuration;
  raft_configuration_init(&configuration);
  for (const Member& member : membership.members()) {
    BATON_CHECK(raft_configuration_add(&configuration, member.id, LibraftAddress(member.id).c_str(),
                                       member.is_voter ? RAFT_VOTER : RAFT_STANDBY) == 0);
  }
  return configuration;
}

raft_snapshot_metadata ToLibraft(const Snapshot& snapshot) {
  return {snapshot.last.index, snapshot.last.term, ToLibraft(snapshot.membership),
          snapshot.membership_index};
}

raft_message ToLibraft(const Message& message, const std::string& sender_address) {
  raft_message out{.server_id = message.from, .server_address = sender_address.c_str()};
  std::visit(FillMessage{out, message.term}, message.body);
  return out;
}

std::optional<Message> FromLibraft(const raft_message& message, MemberId from) {
  const MemberId to = message.server_id;
  switch (message.type) {
    case RAFT_REQUEST_VOTE: {
      const raft_request_vote& request = message.request_vote;
      return Message{from, to, request.term,
                     VoteRequest{{request.last_log_index, request.last_log_term},
                                 request.pre_vote,
                                 request.disrupt_leader}};
    }
    case RAFT_REQUEST_VOTE_RESULT: {
      const raft_request_vote_result& reply = message.request_vote_result;
      return Message{from, to, reply.term, VoteReply{reply.vote_granted, reply.pre_vote}};
    }
    case RAFT_APPEND_ENTRIES_RESULT: {
      const raft_append_entries_result& reply = message.append_entries_result;
      return Message{from, to, reply.term, AppendReply{reply.rejected, reply.last_log_index}};
    }
    case RAFT_TIMEOUT_NOW: {
      const raft_timeout_now& request = message.timeout_now;
      return Message{from, to, request.term,
                     TimeoutNow{{request.last_log_index, request.last_log_term}}};
    }
    case RAFT_APPEND_ENTRIES:
    case RAFT_INSTALL_SNAPSHOT:
      break;
  }
  return std::nullopt;
}

void LibraftEntries::Add(const LogEntry& entry) {
  if (entry.kind != LogEntry::Kind::kMembership) return Add(entry.term, nullptr);
  const Membership membership = *Membership::Decode(entry.bytes());
  Add(entry.term, &membership);
}

void LibraftEntries::Add(Term term, const Membership* membership) {
  raft_entry& entry = entries_.emplace_back(raft_entry{term, RAFT_COMMAND});
  if (membership == nullptr) return;
  entry.type = RAFT_CHANGE;
  raft_configuration configuration = ToLibraft(*membership);
  BATON_CHECK(raft_configuration_encode(&configuration, &entry.buf) == 0);
  raft_configuration_close(&configuration);
  encoded_.emplace_back(entry.buf.base);
}

void LibraftEntries::AllocateBatch() {
  void* const batch = raft_malloc(1);
  BATON_CHECK(batch != nullptr);
  for (raft_entry& entry : entries_) entry.batch = batch;
}

}  // namespace baton::replication
