#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>

#include "baton/v1/baton.pb.h"

namespace baton::server {

// A stream's responses, already serialized, until it is their turn to be written.
class Outbox {
 public:
  enum class Framing : std::uint8_t {
    kBatches,  // Messages are ResponseBatch, cut by bytes.
    kSingle,   // Messages are Response.
  };

  explicit Outbox(Framing framing) : framing_(framing) {}

  void Add(const v1::Response& response);

  bool empty() const { return messages_.empty(); }
  std::size_t bytes() const { return bytes_; }

  std::string TakeMessage();

 private:
  Framing framing_;
  std::deque<std::string> messages_;
  std::size_t bytes_ = 0;
};

}  // namespace baton::server
