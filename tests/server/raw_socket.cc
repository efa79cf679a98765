#include "tests/server/raw_socket.h"

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "tests/system/loopback.h"

namespace baton {

RawSocket::RawSocket(const std::string& address) : socket_(NewSocket()) {
  EXPECT_TRUE(Connect(socket_, address));
}

RawSocket::~RawSocket() { close(socket_); }

void RawSocket::Send(const std::string& bytes) const {
  EXPECT_EQ(send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL), std::ssize(bytes));
}

std::string RawSocket::ReadToEnd() const {
  std::string all;
  std::array<char, 4096> part{};
  for (ssize_t got = 0; (got = read(socket_, part.data(), part.size())) > 0;) {
    all.append(part.data(), got);
  }
  return all;
}

}  // namespace baton
