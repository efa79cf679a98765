#include "bench/open_snapshot.h"

#include <utility>

#include "base/error.h"
#include "bench/aside.h"

namespace baton::bench {

Status OpenSnapshot::Open(Store& store, Isolation isolation, KeyRange range) {
  // Read committed would keep no snapshot to hold.
  if (isolation == Isolation::kReadCommitted) isolation = Isolation::kSnapshot;
  sample_ = {.range = std::move(range), .limit = kSampleKeys};
  std::future<Status> opened = opened_.get_future();
  ended_ = RunAside<Status>(
      store, [this, isolation](Session& session) { return Hold(session, isolation); });
  Status status = opened.get();
  if (!status.ok()) ended_.wait();
  return status;
}

Result<SnapshotVerdict> OpenSnapshot::Close() {
  closing_.Set(true);
  const Status ended = ended_.get();
  if (!ended.ok() && !IsRetryable(ended.code())) return ended;
  return SnapshotVerdict{ended, changed_};
}

Task<Status> OpenSnapshot::Hold(Session& session, Isolation isolation) {
  const TransactionOptions options{.isolation = isolation, .read_only = true};
  const Body body = [&](Attempt& attempt) { return ReadTwice(attempt, session.executor()); };
  const Outcome outcome = co_await session.Run(options, body, 0);
  if (!has_read_) opened_.set_value(outcome.status);
  co_return outcome.status;
}

Task<Status> OpenSnapshot::ReadTwice(Attempt& attempt, Executor* executor) {
  const Result<Page> first = co_await attempt.ScanPage(sample_);
  BATON_CO_TRY(first);
  has_read_ = true;
  opened_.set_value({});

  co_await closing_;
  if (executor != nullptr) co_await executor->Enter();
  const Result<Page> second = co_await attempt.ScanPage(sample_);
  BATON_CO_TRY(second);
  changed_ = second->items != first->items;
  co_return Status();
}

}  // namespace baton::bench
