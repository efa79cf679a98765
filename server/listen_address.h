#pragma once

#include <string>

#include "base/status.h"

namespace baton::server {

// Checks that HOST:PORT can be listened on, and that it is loopback unless `insecure`. Returns
// HOST.
//
// gRPC would say only that it failed, and would be content with some of a name's addresses. This
// also comes before a long recovery rather than after it.
Result<std::string> CheckListenAddress(const std::string& address, bool insecure);

}  // namespace baton::server
