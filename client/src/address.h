#pragma once

#include <string>
#include <string_view>
#include <vector>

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

// One or more of those, with commas and any spaces between them. A text that starts with ipv4:,
// ipv6: or unix: is one address, since commas have a meaning of their own there.
Result<std::vector<Address>> ParseAddresses(std::string_view text);

}  // namespace baton::client
