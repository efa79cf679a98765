#pragma once

// When a stream reads its client's next message. As a rule that is just after it has written the
// replies that are ready, for the reason in proto/grpc_runtime.h. Here are the two exceptions.
//
// Threads: the stream's worker's.

#include <algorithm>
#include <chrono>
#include <optional>

#include "base/clock.h"

namespace baton::server {

// Looking for the next batch before writing the replies to the last.
//
// A message costs as much as twenty small requests. Clients whose requests take unlike times drift
// apart, and their batches stay small for as long as each is answered by itself. So batches that
// have piled up here get one answer together. But a look that finds nothing costs a packet, so
// after each of those it looks more seldom.
class ReadAhead {
 public:
  // Once for each batch that has left replies to write.
  bool ShouldLook(Instant now) {
    if (skips_left_ > 0) {
      --skips_left_;
      return false;
    }
    if (!holding_since_) holding_since_ = now;
    return now - *holding_since_ < kHoldMax;
  }

  void NoteLook(bool found) {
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

// Not reading until the one write in flight has its reply.
//
// A read that begins during a write's sync costs a packet, which is a quarter of all the work for a
// client that sends one write at a time. Waiting would hold up a second request, so it is only for
// clients that have not been sending one, and whose replies have been quick.
class ReadLate {
 public:
  // Whenever a lone write awaits its sync. Now and then it reads at once, to see if that still
  // holds.
  bool ShouldWait() const { return calm_ >= kCalmMin && calm_ % kLookEvery != 0; }

  // When the message after such a request has come. Nothing if that was before the reply.
  void NoteReply(std::optional<std::chrono::nanoseconds> took) {
    calm_ = took && *took < kQuick ? calm_ + 1 : 0;
  }

 private:
  static constexpr std::chrono::milliseconds kQuick{1};
  static constexpr unsigned kCalmMin = 4;
  static constexpr unsigned kLookEvery = 16;

  unsigned calm_ = 0;  // Such requests in a row.
};

}  // namespace baton::server
