#include "txn/ssi/large_read_validator.h"

#include <utility>

namespace baton {

void LargeReadValidator::Begin(const ReadSet& reads, Position snapshot) {
  snapshot_ = snapshot;
  reads_.store(&reads);
  // Whoever missed that store had reserved by now, and the walk will find its versions installed.
  inserter_.BlockUntilVisible(inserter_.tail());
  const StaleReads walked = FindStaleReads(index_, reads, snapshot, [](const Overwrite&) {});
  const std::scoped_lock lock(mutex_);
  found_.any.Note(walked.any.key, walked.any.serial);
  found_.of_lifetime.Note(walked.of_lifetime.key, walked.of_lifetime.serial);
}

StaleReads LargeReadValidator::End(Position start) {
  inserter_.BlockUntilVisible(start);
  const std::scoped_lock lock(mutex_);
  reads_.store(nullptr);
  return std::exchange(found_, {});
}

void LargeReadValidator::NoteWrites(std::span<const LockedKey> writes, Position serial) {
  if (reads_.load() == nullptr) return;
  const std::scoped_lock lock(mutex_);
  const ReadSet* const reads = reads_.load();
  if (reads == nullptr) return;
  for (const LockedKey& write : writes) {
    const Record& record = *write.record;
    const bool ends_lifetime =
        record.newest().has_lifetime() && record.newest().commit <= snapshot_;
    if (serial >= (ends_lifetime ? found_.of_lifetime : found_.any).serial) continue;
    if (record.space() != KeySpace::kUser || !reads->Contains(record.key())) continue;
    found_.any.Note(record.key(), serial);
    if (ends_lifetime) found_.of_lifetime.Note(record.key(), serial);
  }
}

}  // namespace baton
