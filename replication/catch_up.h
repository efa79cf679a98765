#pragma once

#include <chrono>
#include <optional>
#include <utility>

#include "base/clock.h"
#include "replication/log_entry.h"

namespace baton::replication {

// Whether a node keeps up with its cluster: whether it applies an entry soon after it has heard
// that this has committed. One that has just started, or has long heard nothing, does not until it
// has shown otherwise.
//
// It goes by time, since under load there is always some entry to apply.
//
// Threads: one at a time.
class CatchUp {
 public:
  static constexpr std::chrono::seconds kLagMax{5};

  bool is_caught_up() const { return is_caught_up_; }

  void NoteCommitted(LogIndex index, Instant now) {
    if (now - std::exchange(heard_at_, now) >= kLagMax) is_caught_up_ = false;
    if (!goal_ && index != 0) goal_ = {index, now + kLagMax};
  }

  void NoteApplied(LogIndex index, Instant now) {
    if (!goal_ || (index < goal_->index && now < goal_->due)) return;
    is_caught_up_ = now < goal_->due;
    goal_.reset();
  }

 private:
  struct Goal {
    LogIndex index;
    Instant due;
  };

  std::optional<Goal> goal_;
  Instant heard_at_;
  bool is_caught_up_ = false;
};

}  // namespace baton::replication
