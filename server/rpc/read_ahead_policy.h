#pragma once

#include <chrono>
#include <optional>

#include "base/clock.h"
#include "proto/read_ahead_backoff.h"

namespace baton::server {

// Decides whether a stream reads its next batch before it writes the replies to the last. As a rule
// it writes first, for the reason in proto/grpc_runtime.h.
//
// A message costs as much as twenty small requests. Clients whose requests take unequal times drift
// apart, and their batches stay small for as long as each is answered by itself. Reading ahead lets
// batches that have piled up here be answered in one message.
//
// Threads: the stream's worker's.
class ReadAheadPolicy {
 public:
  // Once for each batch that has left replies to write.
  bool ShouldReadAhead(Instant now) {
    if (!backoff_.Allows()) return false;
    if (!holding_since_) holding_since_ = now;
    return now - *holding_since_ < kHoldMax;
  }

  void NoteReadAhead(bool found) { backoff_.NoteReadAhead(found); }
  void NoteWrite() { holding_since_.reset(); }

 private:
  static constexpr std::chrono::microseconds kHoldMax{250};  // Or the client would run out of work.

  wire::ReadAheadBackoff backoff_;
  std::optional<Instant> holding_since_;
};

}  // namespace baton::server
