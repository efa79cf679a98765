#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>

#include "proto/response.h"

namespace baton::server {

// A stream's responses, already serialized, until it is their turn to be written.
//
// Threads: its worker's.
class Outbox {
 public:
  enum class Framing : std::uint8_t {
    kBatches,  // Messages are ResponseBatch, cut by bytes.
    kSingle,   // Messages are Response.
  };

  explicit Outbox(Framing framing) : framing_(framing) {}

  // `answer` counts only if `status` is ok.
  void Add(std::uint64_t id, const Status& status, const wire::Answer& answer);

  // With kBatches: asks the client to send a request again.
  void AddResendRequest(std::uint64_t id);

  bool empty() const { return messages_.empty(); }
  std::size_t bytes() const { return bytes_; }

  std::string TakeMessage();

 private:
  Framing framing_;
  std::deque<std::string> messages_;
  std::size_t bytes_ = 0;
  std::size_t initial_capacity_ = 0;
};

}  // namespace baton::server
