#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "replication/libraft.h"
#include "replication/transport.h"

namespace baton::replication {

// Confirms that a leader still led at some moment after a read arrived. It may have been deposed
// without knowing, and would then answer from stale data.
//
// In each *round* it asks the voters whether they are still in its term. If a quorum is, no later
// leader had been elected when the round began. One round is under way at a time, and all the reads
// that arrive meanwhile share the next. No clock is trusted, and nothing is written.
//
// A round asks only those who were first to answer the last one, and Retry asks the rest.
//
// Threads:  one at a time.
// Lifetime: one term of one leader.
class ReadIndex {
 public:
  ReadIndex(MemberId self, const Libraft& consensus, Transport& transport)
      : self_(self), consensus_(consensus), transport_(transport) {}

  // The round that a read which has arrived by now must wait for.
  std::uint64_t Request();
  std::uint64_t confirmed() const { return confirmed_; }

  // The reply is of this term.
  void OnReply(MemberId from, const ConfirmReply& reply);
  // In case a message was lost, or the voters have changed.
  void Retry();

 private:
  bool HasAnswered(MemberId id, std::uint64_t round) const;
  void Ask(const std::function<bool(MemberId)>& is_asked);
  void Advance();

  const MemberId self_;
  const Libraft& consensus_;
  Transport& transport_;

  // confirmed <= started <= wanted, and each is at most one beyond the last.
  std::uint64_t confirmed_ = 0;
  std::uint64_t started_ = 0;
  std::uint64_t wanted_ = 0;
  std::map<MemberId, std::uint64_t> answered_;  // The last round that each has helped to confirm.
};

}  // namespace baton::replication
