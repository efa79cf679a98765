#pragma once

#include "base/status.h"
#include "client/client.h"
#include "client/shell/answer.h"
#include "client/shell/command.h"

namespace baton::shell {

// `clear` outside a transaction: as one commit, with an id, or batched.
Result<Answer> Clear(client::Client& client, const Command& command,
                     const client::CallOptions& call);

}  // namespace baton::shell
