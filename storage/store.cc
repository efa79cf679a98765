#include "storage/store.h"

#include <utility>

#include "base/atomics.h"
#include "base/checksum.h"
#include "base/pause_point.h"

namespace baton {
namespace {

// A collision matters only between a read and a write that overlap in time.
constexpr std::size_t kAbsentStamps = std::size_t{1} << 18;

}  // namespace

Store::Store(WaitStats& stats)
    : indexes_{Index(reclaimer_, stats), Index(reclaimer_, stats), Index(reclaimer_, stats),
               Index(reclaimer_, stats)},
      absent_stamps_(kAbsentStamps) {}

Record& Store::FindOrCreate(KeySpace space, std::string_view key, const Index::Hint& hint) {
  if (Record* const known = index(space).Recall(hint)) return *known;
  const Record* offered = nullptr;
  Record& record = *mutable_index(space).FindOrInsert(key, [&] {
    std::unique_ptr<Record> fresh = Record::Make(space, key);
    offered = fresh.get();
    return fresh;
  });
  if (offered == nullptr) return record;
  if (&record == offered) CountRecord(record);
  Enqueue(record);  // So that it goes away again if nobody writes it.
  return record;
}

void Store::Install(Record& record, Overwrite& intent, std::unique_ptr<Version> version,
                    Position serial) {
  CountKey(record.space(), record.newest().present(), version->present());
  record.Install(intent, std::move(version), serial);
  Enqueue(record);
}

void Store::Abandon(Record& record, Overwrite& intent) {
  intent.Abandon();
  Enqueue(record);
}

void Store::Load(std::string_view key, std::unique_ptr<Version> version) {
  Index& index = mutable_index(KeySpace::kUser);
  if (!version->present()) {
    const Record* const record = index.Find(key);
    if (record == nullptr) return;
    index.Remove(*record);
    counts_.Add(Count::kRecords, -1);
    return CountKey(KeySpace::kUser, true, false);
  }
  bool is_new = false;
  Record& record = *index.FindOrInsert(key, [&] {
    is_new = true;
    return Record::Make(KeySpace::kUser, key, std::move(version));
  });
  if (!is_new) return record.Replace(std::move(version)).reset();
  CountKey(KeySpace::kUser, false, true);
  CountRecord(record);
}

void Store::CountRecord(const Record& record) {
  counts_.Add(Count::kRecords);
  if (record.space() == KeySpace::kUser) RaiseTo(longest_key_, record.key().size());
}

void Store::CountKey(KeySpace space, bool was_present, bool is_present) {
  if (space == KeySpace::kUser && was_present != is_present) {
    counts_.Add(Count::kKeys, is_present ? 1 : -1);
  }
}

std::atomic<Position>& Store::AbsentStamp(std::string_view key) {
  return absent_stamps_[Checksum(key) % kAbsentStamps];
}

void Store::Enqueue(Record& record) {
  // The pruner clears the flag before it reads the versions, so it cannot miss ours.
  if (record.queued()) return;
  // Flag and list change under one lock. Whoever finds the flag set, and so adds nothing, may count
  // on the next TakeQueued to return the record.
  Queue& queue = queues_.local();
  const std::scoped_lock lock(queue.mutex);
  if (record.TryMarkQueued()) queue.records.push_back(&record);
}

std::vector<Record*> Store::TakeQueued() {
  std::vector<Record*> all;
  for (Queue& queue : queues_.all()) {
    const std::scoped_lock lock(queue.mutex);
    all.insert(all.end(), queue.records.begin(), queue.records.end());
    queue.records.clear();
  }
  return all;
}

bool Store::TryRemove(Record& record, const Version& tombstone) {
  BATON_PAUSE("store: about to remove");
  std::uintptr_t unlocked = Record::kUnlocked;
  if (!record.lock.compare_exchange_strong(unlocked, Record::kDying)) return false;
  // Leaving `queued` set keeps a straggler from listing a record that is about to be freed.
  if (&record.newest() != &tombstone || !record.TryMarkQueued()) {
    record.lock.store(Record::kUnlocked);
    return false;
  }
  // A reader stamps and then looks for kDying, so its stamp is either read here or made again.
  RaiseTo(AbsentStamp(record.key()), record.read_stamp.load());
  BATON_PAUSE("store: dying");
  mutable_index(record.space()).Remove(record);
  counts_.Add(Count::kRecords, -1);
  return true;
}

// Whoever is still looking at the old copy found it before any writer could lock the new one. So it
// sees a state that was current during its request, and that writer sees its stamps.
Record* Store::TryMove(Record& record, Parts parts, Heap& heap) {
  BATON_PAUSE("store: about to move");
  std::uintptr_t unlocked = Record::kUnlocked;
  if (!record.lock.compare_exchange_strong(unlocked, Record::kDying)) return nullptr;
  const Version& version = record.newest();
  if (!version.present() || record.overwrites() != nullptr || !record.TryMarkQueued()) {
    record.lock.store(Record::kUnlocked);
    return nullptr;
  }
  if (parts.version) {
    void* const memory = heap.AllocateDensely(version.footprint_bytes());
    reclaimer_.Retire(record.Replace(version.CopyTo(memory)).release());
  }
  if (!parts.record) {
    record.ClearQueued();
    record.lock.store(Record::kUnlocked);
    return &record;
  }
  // As in TryRemove, the old one stays dying and queued, and a late stamp is made again.
  std::unique_ptr<Record> copy = record.MoveTo(heap.AllocateDensely(record.footprint_bytes()));
  Record* const moved = copy.get();
  mutable_index(record.space()).Replace(record, std::move(copy));
  return moved;
}

}  // namespace baton
