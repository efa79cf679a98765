#pragma once

#include <string>
#include <vector>

#include "server/access/client_authorities.h"
#include "server/session/worker.h"

namespace baton::server {

// The peers, as gRPC spells them, that have a call open and a certificate that `authorities`
// accept. gRPC shows a connection's certificate only through its calls.
//
// Threads: none of the workers', since it waits for each.
std::vector<std::string> TrustedPeers(const Workers& workers, const ClientAuthorities& authorities);

}  // namespace baton::server
