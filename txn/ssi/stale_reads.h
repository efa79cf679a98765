#pragma once

#include <string>
#include <string_view>

#include "base/epoch.h"
#include "storage/index/index.h"
#include "txn/ssi/read_set.h"

namespace baton {

// What has become of the versions that a transaction read.
struct StaleReads {
  // Of several overwriters, the earliest in the serial order.
  struct Earliest {
    void Note(std::string_view overwritten, Position overwriter_serial) {
      if (overwriter_serial >= serial) return;
      serial = overwriter_serial;
      key = overwritten;
    }

    Position serial = kNever;
    std::string key;
  };

  Earliest any;
  Earliest of_lifetime;  // Among the versions that had one, or a lease.
};

// Looks at each version that was read at `snapshot`, and notes its overwriter if it has one.
// `await_intent(overwrite)` is called first, to wait for a commit that may be about to become that.
template <typename AwaitIntent>
StaleReads FindStaleReads(const Index& index, const ReadSet& reads, Position snapshot,
                          AwaitIntent await_intent) {
  StaleReads stale;
  for (ReadSet::Cursor cursor(reads, index); !cursor.done();) {
    const EpochGuard guard;
    for (const Record* const record : cursor.Next()) {
      if (record->overwrites() == nullptr) continue;
      const Record::Seen read = record->SeenAt(snapshot);
      if (read.overwrite == nullptr) continue;
      await_intent(*read.overwrite);
      const Position serial = read.overwriter_serial();
      stale.any.Note(record->key(), serial);
      if (read.version->has_lifetime()) stale.of_lifetime.Note(record->key(), serial);
    }
  }
  return stale;
}

}  // namespace baton
