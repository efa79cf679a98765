#pragma once

#include <cstddef>

#include "base/clock.h"
#include "proto/request.h"
#include "server/quota/resource.h"

namespace baton::server {

// What is kept of a stream's request from when it is accepted until it is answered. It is enough to
// answer the request, even after its payload has been dropped.
//
// Threads: its worker's.
struct PendingRequest : wire::Envelope {
  // Whether it is no longer charged to the buffers, and so cannot keep its stream from being read.
  bool parked() const { return account != Resource::kBufferBytes; }

  Instant arrived;
  Instant deadline = Instant::max();
  std::size_t charged_bytes = 0;
  Resource account = Resource::kBufferBytes;  // What those bytes are charged to.
  bool silent = false;                        // It gets no response.
  bool shed = false;                          // It has a placeholder in the ResendQueue.
};

}  // namespace baton::server
