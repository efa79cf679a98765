#pragma once

// Between gRPC's buffers and plain bytes.

#include <grpcpp/support/byte_buffer.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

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

// Whether a buffer should take over the string's memory, and not copy it.
inline bool IsWorthKeeping(const std::string& bytes) {
  constexpr std::size_t kCopiedBytesMax = 2048;
  return bytes.size() > kCopiedBytesMax && bytes.capacity() <= 2 * bytes.size();
}

// The memory that the ToBuffer below will hold.
inline std::size_t BufferBytesOf(const std::string& bytes) {
  return IsWorthKeeping(bytes) ? bytes.capacity() : bytes.size();
}

// Either way, the caller is left with none of it.
inline grpc::ByteBuffer ToBuffer(std::string&& bytes) {
  if (!IsWorthKeeping(bytes)) return ToBuffer(std::string_view(std::string(std::move(bytes))));
  auto* const kept = new std::string(std::move(bytes));
  const grpc::Slice slice(
      kept->data(), kept->size(), [](void* owner) { delete static_cast<std::string*>(owner); },
      kept);
  return {&slice, 1};
}

}  // namespace baton::wire
