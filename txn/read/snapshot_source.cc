#include "txn/read/snapshot_source.h"

#include <functional>
#include <utility>

#include "base/error.h"

namespace baton {

Snapshot SnapshotSource::PinVisible() const {
  return env_.registry.Pin([this] { return visible(); });
}

Snapshot SnapshotSource::PinDurable() const {
  return env_.registry.Pin([this] { return env_.durable.position(); });
}

Task<Result<Snapshot>> SnapshotSource::PinFenced(const KeyRange& range, Executor& executor) const {
  Snapshot snapshot;
  const std::function<void(Position)> pin_and_stamp = [&](Position position) {
    snapshot = env_.registry.Pin([position] { return position; });
    env_.range_stamps.Post(range, position, RangeStamps::Reader::kFence);
  };
  BATON_CO_TRY(co_await env_.pipeline.CommitFence(pin_and_stamp, executor));
  BATON_CO_TRY(co_await env_.durable.Await(snapshot.position(), executor));
  co_return std::move(snapshot);
}

Task<> SnapshotSource::AwaitVisible(Position position, Executor& executor) const {
  env_.waits.CountCall(WaitKind::kVisibility);
  return env_.inserter.UntilVisible(position, executor, WaitKind::kVisibility);
}

}  // namespace baton
