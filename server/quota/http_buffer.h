#pragma once

// Includes Beast.

#include <algorithm>
#include <boost/beast/core/flat_buffer.hpp>
#include <cstddef>
#include <cstdint>

namespace baton::server {

// What has been read from an HTTP client and is yet to be parsed. Beast's own limits cover neither
// the sum of a request's fields nor the lines around its chunks, and it throws on a field of
// 64 KiB. With this buffer, such a read fails as `buffer_overflow`.
//
// Threads: one at a time.
class HttpBuffer : public boost::beast::flat_buffer {
 public:
  void BeginHeader() { allowed_ = kBytesMax; }
  void BeginBody() { allowed_ = SIZE_MAX; }  // The parser has a limit for that.

  // Beast calls these two, and reads only as much as the second leaves room for.
  void commit(std::size_t bytes) {
    boost::beast::flat_buffer::commit(bytes);
    allowed_ -= bytes;
  }
  std::size_t max_size() const { return size() + std::min(kBytesMax - size(), allowed_); }

 private:
  static constexpr std::size_t kBytesMax = 32'768;

  std::size_t allowed_ = kBytesMax;
};

}  // namespace baton::server
