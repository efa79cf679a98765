#pragma once

#include <algorithm>

namespace baton::wire {

// Either end of a stream may read ahead of its next write, to merge the messages that have piled up
// there. But a read that finds nothing costs a packet, for the reason in grpc_runtime.h. So after
// each such miss the stream reads ahead less often.
//
// Threads: the one that reads the stream.
class ReadAheadBackoff {
 public:
  // Once for each chance to read ahead.
  bool Allows() {
    if (skips_left_ == 0) return true;
    --skips_left_;
    return false;
  }

  void NoteReadAhead(bool found) {
    skips_ = found ? 0 : std::min(2 * skips_ + 1, kSkipsMax);
    skips_left_ = skips_ / 2;  // A backlog ends with one miss, which says little.
  }

 private:
  static constexpr int kSkipsMax = 127;

  int skips_ = 0;
  int skips_left_ = 0;
};

}  // namespace baton::wire
