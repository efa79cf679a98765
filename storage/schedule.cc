#include "storage/schedule.h"

#include <absl/container/btree_set.h>

#include <array>

namespace baton {
namespace {

using Timer = Version::Timer;

constexpr std::array kTimers = {Timer::kExpiry, Timer::kDelay};

// The version that the record is listed for, if that has been replaced.
const Version* ScheduledAmongReplaced(const Record& record, Timer timer) {
  for (const Overwrite* next = record.overwrites(); next != nullptr; next = next->older.load()) {
    if (next->commit() != kNever && next->replaced().scheduled(timer)) return &next->replaced();
  }
  return nullptr;
}

}  // namespace

struct Schedule::Slots : absl::btree_set<Slot> {};

Schedule::Schedule() : lifetimes_(std::make_unique<Slots>()), delays_(std::make_unique<Slots>()) {}

Schedule::~Schedule() = default;

void Schedule::Update(Record& record, const Version& newest) {
  for (const Timer timer : kTimers) {
    if (newest.scheduled(timer)) continue;
    Slots& slots = SlotsOf(timer);
    if (const Version* const old =
            slots.empty() ? nullptr : ScheduledAmongReplaced(record, timer)) {
      old->set_scheduled(timer, false);
      slots.erase({old->time_of(timer), &record});
    }
    if (newest.time_of(timer) == 0) continue;
    newest.set_scheduled(timer, true);
    slots.insert({newest.time_of(timer), &record});
  }
}

void Schedule::Replace(Record& old, Record& moved) {
  // The old one, since the other may have been written already.
  const Version& version = old.newest();
  for (const Timer timer : kTimers) {
    if (!version.scheduled(timer)) continue;
    SlotsOf(timer).erase({version.time_of(timer), &old});
    SlotsOf(timer).insert({version.time_of(timer), &moved});
  }
}

Schedule::Slot Schedule::VisitDue(Slot after, UnixMillis now,
                                  const std::function<bool(Record&)>& visit) const {
  for (auto slot = lifetimes_->upper_bound(after); slot != lifetimes_->end() && slot->first <= now;
       ++slot) {
    after = *slot;
    if (!visit(*slot->second)) break;
  }
  return after;
}

void Schedule::TakeEndedDelays(UnixMillis now, const std::function<void(const Record&)>& visit) {
  for (auto slot = delays_->begin(); slot != delays_->end() && slot->first <= now;) {
    const Record& record = *slot->second;
    // In this order, since a writer may be replacing the newest version.
    const Version* listed = &record.newest();
    if (!listed->scheduled(Timer::kDelay)) listed = ScheduledAmongReplaced(record, Timer::kDelay);
    listed->set_scheduled(Timer::kDelay, false);
    visit(record);
    slot = delays_->erase(slot);
  }
}

}  // namespace baton
