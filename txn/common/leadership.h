#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>

#include "base/cache_line.h"
#include "base/clock.h"
#include "base/task.h"
#include "base/wait_list.h"
#include "baton/status.h"

namespace baton {

// Whether this node may commit, and answer for the present. A lone server always may.
//
// A leader can be deposed without knowing. That does no harm to a commit, which would never become
// durable. But a request that only reads must have the lead *confirmed*, by a round of messages
// that began after the request arrived. All who ask during one round share the next.
//
// Threads: any method, from any thread. Those for consensus are called by one at a time.
class Leadership {
 public:
  // Numbers an unbroken stretch of leading. No transaction outlives one. 0 stands for none.
  using Tenure = std::uint64_t;

  struct Ticket {
    Tenure tenure = 0;
    std::uint64_t round = 0;
  };

  Leadership(const Clock& clock, WaitStats& stats) : clock_(clock), stats_(stats) {}

  bool in_cluster() const { return in_cluster_; }
  Tenure tenure() const { return tenure_.load(); }
  bool leads() const { return tenure() != 0; }
  // Fails as NotLeader unless that tenure goes on.
  Status Check(Tenure tenure) const;

  // Both fail as NotLeader unless the node has led all through `tenure`, or from the call, until
  // some moment after the call. If they have to wait, they end on `executor`.
  Task<Status> Confirm(Tenure tenure, Executor& executor) const {
    if (!in_cluster_) return Status();
    return Confirm(TakeTicket(tenure), executor);
  }
  Task<Status> Confirm(Executor& executor) const { return Confirm(tenure(), executor); }
  // The same in steps. Any round that begins after a ticket was taken confirms it, but only a wait
  // asks for one. So all who queue at a lock are confirmed by the round of the first.
  Ticket TakeTicket(Tenure tenure) const;
  Task<Status> Confirm(Ticket ticket, Executor& executor) const;
  // With no coroutine. Await it, and then Check the ticket's tenure.
  WaitList::Waiter Until(Ticket ticket, Executor& executor) const;

  // What to stamp a commit with. It does not fall behind the stamps of an earlier leader.
  UnixMillis Time() const { return std::max(clock_.SettledTime(), time_floor_.load()); }
  // The latest stamp among the commits that this node has from others. It lags a little.
  UnixMillis newest_stamp() const { return newest_stamp_.load(); }

  // For consensus.

  // Before anybody else sees it. From then on the node leads only between Begin and End.
  void JoinCluster();
  // Before the first Begin. `wanted` is called, on a request's thread, when StartRound has work.
  void OnRoundWanted(std::function<void()> wanted) { round_wanted_ = std::move(wanted); }
  // A checkpoint's time may be later than any of its commits, so it only bounds Time.
  void NoteCheckpoint(UnixMillis time) { checkpoint_time_ = time; }
  void NoteStamp(UnixMillis time) { newest_stamp_.store(std::max(newest_stamp(), time)); }
  void Begin();
  void End();  // Fails all who wait.
  // If anybody waits and no round is under way: begins one, which the caller must EndRound.
  bool StartRound();
  void EndRound();

 private:
  const Clock& clock_;
  WaitStats& stats_;
  bool in_cluster_ = false;
  std::function<void()> round_wanted_;
  std::atomic<Tenure> tenure_ = 1;
  Tenure last_tenure_ = 1;
  UnixMillis checkpoint_time_ = 0;
  std::atomic<UnixMillis> time_floor_ = 0;

  // confirmed <= started, and wanted <= started + 1.
  mutable Padded<std::atomic<std::uint64_t>> wanted_{0};
  std::atomic<std::uint64_t> started_ = 0;
  std::atomic<std::uint64_t> confirmed_ = 0;
  std::atomic<UnixMillis> newest_stamp_ = 0;
  mutable WaitList waiters_{confirmed_, stats_};
};

}  // namespace baton
