#pragma once

#include <string>
#include <string_view>

#include "baton/status.h"

namespace baton::client {

// Where a server is.
struct Address {
  std::string target;  // For gRPC, with the port filled in: gRPC's own default is 443.
  // Judged by its spelling alone, since what a name resolves to may change before gRPC looks it up.
  bool loopback = false;
};

// Takes HOST, HOST:PORT, and gRPC's own dns:, ipv4:, ipv6: and unix: forms. Anything else is
// INVALID_ARGUMENT, where gRPC would look it up as a name. Nothing is resolved here.
Result<Address> ParseAddress(std::string_view text);

}  // namespace baton::client
