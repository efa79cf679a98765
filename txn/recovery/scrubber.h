#pragma once

#include <optional>
#include <string>
#include <vector>

#include "storage/tier/tier.h"
#include "wal/cursor.h"

namespace baton {

// Reads, a piece at a time, all that a restart would: the tier's manifest, its tables, and the log
// that it lacks. Damage is best found while memory still has the data.
//
// Threads: one at a time, and not during a checkpoint.
class Scrubber {
 public:
  explicit Scrubber(const wal::Log& log) : log_(log) {}

  // Checks one table or a few megabytes of log. Fails with CORRUPTION for damage.
  Status Step(const Tier& tier);

  bool in_round() const { return in_round_; }
  void EndRound() { in_round_ = false; }

 private:
  Status StepThroughLog(const Tier& tier);

  const wal::Log& log_;
  bool in_round_ = false;
  std::vector<std::string> tables_;  // Still to check in this round.
  std::optional<wal::Cursor> cursor_;
  Position log_end_ = 0;  // As the round began.
};

}  // namespace baton
