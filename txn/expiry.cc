#include "txn/expiry.h"

#include "txn/commit/pipeline.h"

namespace baton {

Task<Result<Position>> CommitExpiry(Engine& engine, std::span<Record* const> overdue,
                                    Executor& here) {
  CommitPlan plan{.is_expiry = true};
  plan.writes.reserve(overdue.size());
  for (Record* const record : overdue) plan.writes.push_back({record, Version::Make(std::nullopt)});
  co_return co_await Publish(engine, plan, here);
}

}  // namespace baton
