#pragma once

#include <algorithm>
#include <chrono>
#include <optional>

#include "base/clock.h"

namespace baton::server {

// Decides whether a stream reads its next batch before it writes the replies to the last. As a rule
// it writes first, for the reason in proto/grpc_runtime.h.
//
// A message costs as much as twenty small requests. Clients whose requests take unequal times drift
// apart, and their batches stay small for as long as each is answered by itself. Reading ahead lets
// batches that have piled up here be answered in one message. But a read that finds nothing costs a
// packet, so after each such miss the stream reads ahead less often.
//
// Threads: the stream's worker's.
class ReadAheadPolicy {
 public:
  // Once for each batch that has left replies to write.
  bool ShouldReadAhead(Instant now) {
    if (skips_left_ > 0) {
      --skips_left_;
      return false;
    }
    if (!holding_since_) holding_since_ = now;
    return now - *holding_since_ < kHoldMax;
  }

  void NoteReadAhead(bool found) {
    skips_ = found ? 0 : std::min(2 * skips_ + 1, kSkipsMax);
    skips_left_ = skips_ / 2;  // A backlog ends with one miss, which says little.
  }

  void NoteWrite() { holding_since_.reset(); }

 private:
  static constexpr std::chrono::microseconds kHoldMax{250};  // Or the client would run out of work.
  static constexpr int kSkipsMax = 127;

  int skips_ = 0;
  int skips_left_ = 0;
  std::optional<Instant> holding_since_;
};

}  // namespace baton::server
