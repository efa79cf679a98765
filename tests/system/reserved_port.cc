#include "tests/system/reserved_port.h"

#include <sys/socket.h>
#include <unistd.h>

#include "baton/check.h"
#include "tests/system/loopback.h"

namespace baton {

ReservedPort::ReservedPort() : socket_(NewSocket()) {
  const int on = 1;
  BATON_CHECK(setsockopt(socket_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0);
  address_ = BindToFreePort(socket_);
}

ReservedPort::~ReservedPort() { close(socket_); }

}  // namespace baton
