#pragma once

#include <string_view>

#include "storage/store.h"
#include "tests/support/fake_clock.h"
#include "txn/commit/idempotency_table.h"
#include "txn/commit/lease_table.h"

namespace baton {

// The data in memory and nothing else, for testing a part of the engine without a Database.
struct TestStore {
  // Nothing is ever pruned here, so the reference stays good.
  Record& RecordOf(std::string_view key, KeySpace space = KeySpace::kUser) {
    const EpochGuard guard;
    return store.FindOrCreate(space, key);
  }

  FakeClock clock;
  WaitStats waits;
  CurrentLimits limits{Limits()};
  Store store{waits};
  IdempotencyTable ids{limits, clock};
  LeaseTable leases{limits, clock};
  SystemTables system_tables{ids, leases};
};

}  // namespace baton
