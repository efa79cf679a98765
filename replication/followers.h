#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "base/clock.h"
#include "replication/libraft.h"
#include "replication/options.h"
#include "replication/storage.h"
#include "replication/transport.h"

namespace baton::replication {

// How far one follower has come, as its leader sees it.
struct Progress {
  LogIndex match = 0;  // It has synced the leader's log up to here.
  std::optional<Instant> heard_at;
  bool is_receiving_snapshot = false;
  bool needs_snapshot = false;  // From the first that it is sent, until it takes entries again.
};

// What a leader sends each follower, and when. Safety does not rest on it: followers check every
// request against their logs, and libraft counts their replies.
//
// A follower is *probed* with empty requests until one finds where its log agrees with ours. From
// there entries are *streamed*, with many in flight. A loss shows as the rejection of
// what follows it, a heartbeat at the latest, and probing starts again. If it goes back beyond the
// entries that we still have, the follower gets a snapshot.
//
// libraft has its own way, which we do not use. It counts entries and not bytes, sends them all
// again at each heartbeat to a follower that is slow or down, and can hold back the first write
// after a pause until the next heartbeat.
//
// Threads:  one at a time.
// Lifetime: one term of one leader.
class Followers {
 public:
  struct Env {
    MemberId self;
    const RaftOptions& options;
    const Libraft& consensus;
    Storage& storage;
    Transport& transport;
    const Clock& clock;
  };

  explicit Followers(const Env& env) : env_(env) {}

  // Follows any change of the membership, and sends each follower what it has room for.
  void SendEntries();
  void SendHeartbeats();
  // To those that have all entries, and so will not hear of it with the next.
  void AnnounceCommit();

  // The reply is of this term.
  void OnReply(MemberId from, const AppendReply& reply);
  void OnSnapshotEnded(MemberId to, bool was_sent_whole);

  // The default for one that is not a follower.
  Progress ProgressOf(MemberId id) const;
  // Whether it has answered within an election timeout.
  bool IsResponsive(MemberId id) const;
  // By those that have yet to catch up from a snapshot, and have not been silent for longer than
  // loading it may take. The last index if there is none.
  LogIndex LogNeededAfter() const;

 private:
  struct InFlight {
    LogIndex last;
    std::uint64_t bytes;
  };

  struct Follower : Progress {
    MemberId id = 0;
    bool is_probed = true;
    LogIndex sent = 0;  // What the next request follows.
    LogIndex announced_commit = 0;
    std::deque<InFlight> in_flight;
    std::uint64_t in_flight_bytes = 0;
    // The last entry of the snapshot that it was sent, until it has been sent all that follows.
    std::optional<LogIndex> restored_to;
    Instant snapshot_ended_at = Instant::min();  // When the last transfer did, whole or not.
  };

  const LogOutline& log() const { return env_.consensus.log(); }

  void FollowMembership();
  void OnSuccess(Follower& follower, LogIndex last);
  void OnRejection(Follower& follower, const AppendReply& reply);
  // From `index`, or from the oldest entry that we can name.
  void Probe(Follower& follower, LogIndex index);
  void Stream(Follower& follower);
  void Send(Follower& follower, std::vector<LogEntry> entries);
  void SendSnapshot(Follower& follower);
  // Whether it may yet catch up from its snapshot. It is silent while it loads that.
  bool IsAwaited(const Follower& follower) const;

  const Env env_;
  std::map<MemberId, Follower> followers_;
  LogIndex membership_index_ = 0;  // Of the one that they are from.
};

}  // namespace baton::replication
