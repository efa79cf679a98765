#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

#include "storage/versions/record.h"

namespace baton {

// The records that have a lifetime, by its end. The pruner keeps it, so commits pay nothing for it,
// and it lags them by a sweep.
//
// Threads:   one at a time.
// Invariant: a record is listed once, for the one version of it that is marked as scheduled. So a
//            lifetime that is renewed again and again costs one entry.
class ExpirySchedule {
 public:
  using Slot = std::pair<UnixMillis, Record*>;

  ExpirySchedule();
  ~ExpirySchedule();

  // Lists the record for `newest`, if that has a lifetime, and for no older version. Call before
  // any of those is unlinked.
  void Update(Record& record, const Version& newest);

  // For a record that has been moved.
  void Replace(Record& old, Record& moved);

  // Visits what is due by `now` and lies beyond `after`, until `visit` returns false. Gives the
  // last slot visited.
  Slot VisitDue(Slot after, UnixMillis now, const std::function<bool(Record&)>& visit) const;

 private:
  struct Slots;  // Keeps Abseil out of this header.

  const std::unique_ptr<Slots> slots_;
};

}  // namespace baton
