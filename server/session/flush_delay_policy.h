#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/clock.h"
#include "baton/types.h"

namespace baton::server {

// Decides how long a busy worker puts off asking for a flush.
//
// A sync takes the processor for as long as a message or two, and each stream that it answers gets
// one more message. So while requests keep the worker busy, a sync for every few commits only
// lengthens the queue. The worker then works in *spells*, and asks for one flush at the end of
// each. A spell ends when the worker runs out of work, when commits stop coming, or after
// kSpellMax. A worker that is not busy asks at once.
//
// Threads: its worker's.
class FlushDelayPolicy {
 public:
  static constexpr std::chrono::microseconds kSpellMax{1000};

  explicit FlushDelayPolicy(bool may_busy_poll) : idle_polls_(may_busy_poll ? 16 : 3) {}

  // For each wait for an event, outside a spell.
  void NoteWait(Instant began, Instant ended) {
    if (ended - began >= kBusyAfter) idle_at_ = ended;
  }
  bool IsBusy(Instant now) const { return now - idle_at_ >= kBusyAfter; }

  // `tail` is the log's, here and below. If other workers move it, they either ask for a flush,
  // which covers our commits too, or are as busy as we are.
  void BeginSpell(Instant now, Position tail) {
    latest_end_ = end_ = now + kSpellMax;
    tail_ = tail;
  }

  // After each poll for work. One that finds none says little: gRPC serves one socket at a time,
  // and that one may have brought only a window update.
  void NotePoll(bool found) { empty_polls_ = found ? 0 : empty_polls_ + 1; }

  bool EndsSpell(Instant now, Position tail) {
    if (std::exchange(tail_, tail) != tail) end_ = std::min(latest_end_, now + kCommitGapMax);
    if (empty_polls_ < idle_polls_) return now >= end_;
    empty_polls_ = 0;
    idle_at_ = now;
    return true;
  }

 private:
  static constexpr std::chrono::microseconds kBusyAfter{100};
  // What a lone writer among busy readers loses.
  static constexpr std::chrono::microseconds kCommitGapMax{150};

  const int idle_polls_;  // This many in a row find a worker idle.
  int empty_polls_ = 0;   // Across spells, or a worker whose polls are slow would never sleep.
  Instant idle_at_;

  // Of the present spell.
  Instant end_;
  Instant latest_end_;
  Position tail_ = 0;
};

}  // namespace baton::server
