#include "wal/entry_index.h"

#include <algorithm>

#include "baton/check.h"

namespace baton::wal {

const EntryIndex::Slot& EntryIndex::SlotOf(LogIndex index) const {
  BATON_CHECK(index >= base_.index && index - base_.index < slots_.size());
  return slots_[index - base_.index];
}

bool EntryIndex::Reaches(const EntryBatch& batch) const {
  const LogIndex index = batch.previous.index;
  return index >= base_.index && index - base_.index < slots_.size() &&
         IdOf(index) == batch.previous && EndOf(index) == batch.start;
}

void EntryIndex::Add(const EntryBatch& batch, Place place) {
  BATON_CHECK(Reaches(batch));
  LogIndex index = batch.previous.index;
  slots_.resize(index - base_.index + 1);
  not_data_.erase(not_data_.upper_bound(index), not_data_.end());
  for (const LogEntry& entry : batch.entries) {
    slots_.push_back({slots_.back().end + entry.length(), entry.term, place});
    ++index;
    if (entry.kind != LogEntry::Kind::kData) not_data_.emplace(index, entry);
  }
}

Position EntryIndex::NeededUntil(LogIndex index) const {
  const bool is_empty = index > base_.index && EndOf(index) == EndOf(index - 1);
  return EndOf(index) + (is_empty ? 1 : 0);
}

void EntryIndex::DropThrough(Position position) {
  while (slots_.size() > 1 && NeededUntil(base_.index + 1) <= position) {
    slots_.pop_front();
    base_ = {base_.index + 1, slots_.front().term};
  }
}

LogIndex EntryIndex::FirstReaching(Position position) const {
  return base_.index +
         (std::ranges::lower_bound(slots_, position, {}, &Slot::end) - slots_.begin());
}

LogEntry EntryIndex::Outline(LogIndex index) const {
  const auto found = not_data_.find(index);
  return found != not_data_.end() ? found->second : LogEntry{IdOf(index).term};
}

void EntryIndex::Summarize(LogIndex index, EntrySummary& summary) const {
  if (index <= summary.last.index) return;
  for (auto next = not_data_.upper_bound(summary.last.index);
       next != not_data_.end() && next->first <= index; ++next) {
    summary.Add({next->first, next->second.term}, next->second);
  }
  summary.last = IdOf(index);
}

}  // namespace baton::wal
