#pragma once

#include "baton/client.h"
#include "baton/status.h"
#include "client/shell/answer.h"
#include "client/shell/command.h"

namespace baton::shell {

// `clear` outside a transaction: as one commit, with an id, or batched.
Result<Answer> Clear(client::Client& client, const Command& command,
                     const client::CallOptions& call);

// For a client or a transaction. The parser leaves a bound open only if the user did.
template <typename Target>
Result<Tally> ClearRange(Target& target, const KeyRange& range,
                         const client::CallOptions& call = {}) {
  if (!range.end.empty()) return target.Clear(range, call);
  if (!range.start.empty()) return target.ClearFrom(range.start, call);
  return target.Clear(client::kAllKeys, call);
}

}  // namespace baton::shell
