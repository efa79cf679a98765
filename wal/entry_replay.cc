#include "wal/entry_replay.h"

#include <utility>

#include "base/error.h"

namespace baton::wal {

// Two logs with the same last entry are the same, so a flush that changed nothing is not missed.
bool EntryReplay::Breaks(const EntryBatch& batch) const {
  return !stored_ || batch.before != stored_->index.last() || !stored_->index.Reaches(batch) ||
         batch.previous.index < stored_->commit;
}

void EntryReplay::Restart(const EntryBatch& batch, Status gap) {
  stored_ = {.index = EntryIndex(batch.previous, batch.start),
             .commit = batch.previous.index,
             .gap = std::move(gap)};
}

Status EntryReplay::Add(const EntryBatch& batch, Place place, const Visitor& committed) {
  auto& [index, commit, in_doubt, gap] = *stored_;
  index.Add(batch, place);
  in_doubt.resize(batch.previous.index - commit);
  in_doubt.insert(in_doubt.end(), batch.entries.begin(), batch.entries.end());
  while (commit < batch.commit) {
    const LogEntry entry = std::move(in_doubt.front());
    in_doubt.pop_front();
    BATON_TRY(committed(entry, index.EndOf(commit++)));
  }
  return {};
}

}  // namespace baton::wal
