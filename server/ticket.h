#pragma once

#include <cstddef>

#include "base/clock.h"
#include "proto/request.h"
#include "server/quota.h"

namespace baton::server {

// What is kept of a stream's request from when it is accepted until it is answered.
struct Ticket : wire::Envelope {
  // Whether it has left the buffers, and so cannot keep its stream from being read.
  bool parked() const { return account != Resource::kBufferBytes; }

  Instant arrived;
  Instant deadline = Instant::max();
  std::size_t weight = 0;
  Resource account = Resource::kBufferBytes;  // What the weight counts against.
  bool silent = false;
  bool listed = false;  // On the Waitlist.
};

}  // namespace baton::server
