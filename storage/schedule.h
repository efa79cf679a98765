#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "storage/versions/record.h"

namespace baton {

// The records that have a lifetime or a delay, by its end. The pruner keeps it, so commits pay
// nothing for it, and it lags them by a sweep.
//
// Threads:   one at a time.
// Invariant: for each timer, a record is listed at most once: for the one version of it that is
//            marked as scheduled. So a lifetime that is renewed again and again costs one entry.
class Schedule {
 public:
  using Slot = std::pair<UnixMillis, Record*>;

  Schedule();
  ~Schedule();

  // Lists the record for the timers of `newest`, and for no older version. Call before any of those
  // is unlinked.
  void Update(Record& record, const Version& newest);

  // For a record that has been moved.
  void Replace(Record& old, Record& moved);

  // Visits the lifetimes that are over by `now` and lie beyond `after`, until `visit` returns
  // false. Gives the last slot visited.
  Slot VisitDue(Slot after, UnixMillis now, const std::function<bool(Record&)>& visit) const;

  // Visits the delays that are over by `now`, and forgets them. Under an EpochGuard.
  void TakeEndedDelays(UnixMillis now, const std::function<void(const Record&)>& visit);

 private:
  struct Slots;  // Keeps Abseil out of this header.

  Slots& SlotsOf(Version::Timer timer) const {
    return timer == Version::Timer::kExpiry ? *lifetimes_ : *delays_;
  }

  const std::unique_ptr<Slots> lifetimes_;
  const std::unique_ptr<Slots> delays_;
};

}  // namespace baton
