#pragma once

// Between gRPC's buffers and plain bytes.

#include <grpcpp/support/byte_buffer.h>

#include <string_view>

namespace baton::wire {

// A received message in one piece. It empties the buffer that it is made from.
//
// Threads: one at a time.
class Received {
 public:
  explicit Received(grpc::ByteBuffer& buffer) {
    readable_ = buffer.TrySingleSlice(&slice_).ok() || buffer.DumpToSingleSlice(&slice_).ok();
    buffer.Clear();
  }

  // False for a call that ended without its message.
  bool readable() const { return readable_; }
  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(slice_.begin()), slice_.size()};
  }

 private:
  grpc::Slice slice_;
  bool readable_;
};

inline grpc::ByteBuffer ToBuffer(std::string_view bytes) {
  const grpc::Slice slice(bytes.data(), bytes.size());
  return {&slice, 1};
}

}  // namespace baton::wire
