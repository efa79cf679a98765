#pragma once

#include <stop_token>

#include "baton/client.h"
#include "baton/status.h"
#include "client/shell/answer.h"

namespace baton::shell {

// A compaction can take long and cannot be taken back, so `stop` ends only the wait for it.
Result<Compacted> Compact(client::Client& client, Position version, const std::stop_token& stop);

}  // namespace baton::shell
