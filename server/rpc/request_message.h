#pragma once

// Includes gRPC.

#include <google/protobuf/message_lite.h>
#include <grpcpp/support/byte_buffer.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"
#include "baton/status.h"
#include "proto/buffers.h"

namespace baton::server {

// A client's gRPC message as contiguous bytes, decompressed if it was compressed. It empties the
// buffer that it is made from.
//
// Threads: one at a time.
class RequestMessage {
 public:
  // Decompression fails as soon as its output passes `inflated_bytes_max`.
  explicit RequestMessage(grpc::ByteBuffer& buffer, std::size_t inflated_bytes_max = kKiB);

  // Fails if the call ended without its message, or that could not be inflated.
  const Status& status() const { return status_; }
  std::string_view bytes() const { return plain_ ? plain_->bytes() : inflated_; }

  // Both also fail with status().
  Status CheckSize(std::size_t bytes_max) const;
  Status Parse(google::protobuf::MessageLite& message, std::size_t bytes_max) const;

  bool is_cleared() const { return !plain_ && inflated_.empty(); }
  // Frees the bytes.
  void Clear();

 private:
  std::optional<wire::Received> plain_;
  std::string inflated_;
  Status status_;
};

}  // namespace baton::server
