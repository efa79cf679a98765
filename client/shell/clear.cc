#include "client/shell/clear.h"

#include <algorithm>
#include <optional>

#include "base/error.h"

namespace baton::shell {
namespace {

bool SmallerMayFit(const Status& failure) {
  return failure.code() == Code::kTooLarge || failure.code() == Code::kOutOfMemory;
}

// Deletes about the first `keys` of `rest`, and leaves it what follows them: nothing at the end.
Result<Tally> ClearFirst(client::Client& client, std::uint64_t keys, std::optional<KeyRange>& rest,
                         const client::CallOptions& call) {
  const auto first = client.Scan({.range = *rest, .limit = keys, .keys_only = true});
  BATON_TRY(first);
  const bool last = first->size() < keys;
  const KeyRange part{rest->start, last ? rest->end : KeyAfter(first->back().key)};
  Result<Tally> cleared = ClearRange(client, part, call);
  BATON_TRY(cleared);
  rest->start = part.end;
  if (last) rest.reset();
  return cleared;
}

// Deleting takes some memory before it frees any, so a full server may only have room for a small
// batch. Each that succeeds makes room for a larger one.
Result<Answer> ClearInBatches(client::Client& client, const KeyRange& range,
                              const client::CallOptions& call) {
  constexpr std::uint64_t kBatchKeysMax = 2000;
  Tally total;
  const auto stopped = [&total](const Status& cause) {
    return Error(cause.code(), "stopped after deleting {} keys: {}", total.count, cause.message());
  };
  std::uint64_t keys = kBatchKeysMax;
  for (std::optional<KeyRange> rest = range; rest;) {
    if (call.stop.stop_requested()) return stopped({Code::kAborted, "interrupted"});
    const Result<Tally> cleared = ClearFirst(client, keys, rest, call);
    if (cleared.ok()) {
      total = {total.count + cleared->count, cleared->version};
      keys = std::min(keys + keys / 4 + 1, kBatchKeysMax);
    } else if (SmallerMayFit(cleared.status()) && keys > 1) {
      keys /= 2;
    } else {
      return stopped(cleared.status());
    }
  }
  return Answer(total);
}

// On the wire only a transaction can carry a range's id. A repeat no longer knows the count.
Result<Answer> ClearOnce(client::Client& client, const Command& command,
                         const client::CallOptions& call) {
  std::uint64_t count = 0;
  const client::RunResult run = client.Run(
      [&](client::Transaction& transaction) {
        const Result<Tally> cleared = ClearRange(transaction, command.scan.range);
        if (cleared.ok()) count = cleared->count;
        return cleared.status();
      },
      {.transaction = {.idempotency_id = command.idempotency_id,
                       .idempotency = command.idempotency},
       .commit = call});
  if (!run.commit.ok() || run.commit->replayed) return AsAnswer(run.commit);
  return Answer(Tally{count, run.commit->version});
}

}  // namespace

Result<Answer> Clear(client::Client& client, const Command& command,
                     const client::CallOptions& call) {
  const KeyRange& range = command.scan.range;
  if (command.batched) return ClearInBatches(client, range, call);
  Result<Answer> cleared = command.idempotency_id.empty()
                               ? AsAnswer(ClearRange(client, range, call))
                               : ClearOnce(client, command, call);
  if (!SmallerMayFit(cleared.status())) return cleared;
  return Error(cleared.status().code(), "{}; `batched` clears a range in many transactions",
               cleared.status().message());
}

}  // namespace baton::shell
