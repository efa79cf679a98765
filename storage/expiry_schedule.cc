#include "storage/expiry_schedule.h"

#include <absl/container/btree_set.h>

namespace baton {

struct ExpirySchedule::Slots : absl::btree_set<Slot> {};

ExpirySchedule::ExpirySchedule() : slots_(std::make_unique<Slots>()) {}

ExpirySchedule::~ExpirySchedule() = default;

void ExpirySchedule::Update(Record& record, const Version& newest) {
  if (newest.scheduled()) return;
  for (const Overwrite* next = record.overwrites(); next != nullptr && !slots_->empty();
       next = next->older.load()) {
    if (next->commit() == kNever || !next->replaced().scheduled()) continue;
    next->replaced().set_scheduled(false);
    slots_->erase({next->replaced().expires_at(), &record});
    break;
  }
  if (newest.expires_at() == 0) return;
  newest.set_scheduled(true);
  slots_->insert({newest.expires_at(), &record});
}

void ExpirySchedule::Replace(Record& old, Record& moved) {
  // The old one, since the other may have been written already.
  const Version& version = old.newest();
  if (!version.scheduled()) return;
  slots_->erase({version.expires_at(), &old});
  slots_->insert({version.expires_at(), &moved});
}

ExpirySchedule::Slot ExpirySchedule::VisitDue(Slot after, UnixMillis now,
                                              const std::function<bool(Record&)>& visit) const {
  for (auto slot = slots_->upper_bound(after); slot != slots_->end() && slot->first <= now;
       ++slot) {
    after = *slot;
    if (!visit(*slot->second)) break;
  }
  return after;
}

}  // namespace baton
