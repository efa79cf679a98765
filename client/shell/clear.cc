#include "client/shell/clear.h"

#include <string>
#include <utility>

#include "base/error.h"

namespace baton::shell {
namespace {

Result<Answer> ClearInBatches(client::Client& client, KeyRange range,
                              const client::CallOptions& call) {
  constexpr std::uint64_t kKeysPerBatch = 2000;  // Within a transaction's bytes at any key size.
  Tally total;
  const auto stopped = [&total](const Status& cause) {
    return Error(cause.code(), "stopped after deleting {} keys: {}", total.count, cause.message());
  };
  while (!call.stop.stop_requested()) {
    const auto keys = client.Scan({.range = range, .limit = kKeysPerBatch, .keys_only = true});
    if (!keys.ok()) return stopped(keys.status());
    const bool last = keys->size() < kKeysPerBatch;
    const KeyRange part{range.start, last ? range.end : KeyAfter(keys->back().key)};
    const Result<Tally> cleared = client.Clear(part, call);
    if (!cleared.ok()) return stopped(cleared.status());
    total = {total.count + cleared->count, cleared->version};
    if (last) return Answer(total);
    range.start = part.end;
  }
  return stopped({Code::kAborted, "interrupted"});
}

// On the wire only a transaction can carry a range's id. A repeat no longer knows the count.
Result<Answer> ClearOnce(client::Client& client, const KeyRange& range, const std::string& id,
                         const client::CallOptions& call) {
  std::uint64_t count = 0;
  const client::RunResult run = client.Run(
      [&](client::Transaction& transaction) {
        const Result<Tally> cleared = transaction.Clear(range);
        if (cleared.ok()) count = cleared->count;
        return cleared.status();
      },
      {.transaction = {.idempotency_id = id}, .commit = call});
  if (!run.commit.ok() || run.commit->replayed) return AsAnswer(run.commit);
  return Answer(Tally{count, run.commit->version});
}

}  // namespace

Result<Answer> Clear(client::Client& client, const Command& command,
                     const client::CallOptions& call) {
  const KeyRange& range = command.scan.range;
  if (command.batched) return ClearInBatches(client, range, call);
  if (!command.idempotency_id.empty()) {
    return ClearOnce(client, range, command.idempotency_id, call);
  }
  const Result<Tally> cleared = client.Clear(range, call);
  if (cleared.status().code() != Code::kTooLarge) return AsAnswer(cleared);
  return Error(Code::kTooLarge, "{}; `batched` clears a range in many transactions",
               cleared.status().message());
}

}  // namespace baton::shell
