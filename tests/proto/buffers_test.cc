#include "proto/buffers.h"

#include <gtest/gtest.h>

#include <string>
#include <tuple>
#include <utility>

namespace baton::wire {
namespace {

TEST(Buffer, KeepsOnlyALongStringThatIsWellFilled) {
  for (const auto& [bytes, capacity, is_kept] :
       {std::tuple(100U, 100U, false), {5000, 8000, true}, {5000, 20'000, false}}) {
    std::string message;
    message.reserve(capacity);
    message.append(bytes, 'x');
    const char* const memory = message.data();
    EXPECT_EQ(BufferBytesOf(message), is_kept ? message.capacity() : bytes);
    grpc::ByteBuffer buffer = ToBuffer(std::move(message));
    const Received received(buffer);
    EXPECT_EQ(received.bytes(), std::string(bytes, 'x'));
    EXPECT_EQ(received.bytes().data() == memory, is_kept);
  }
}

}  // namespace
}  // namespace baton::wire
