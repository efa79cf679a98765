#include "storage/versions/record.h"

#include <new>
#include <utility>

#include "baton/check.h"
#include "storage/versions/warm_allocation.h"

namespace baton {

Record::Record(KeySpace space, std::string_view key, const Version& newest)
    : newest_(&newest), word_(key.size() << kKeyBytesShift | static_cast<std::uint64_t>(space)) {
  key.copy(reinterpret_cast<char*>(this + 1), key.size());
}

std::unique_ptr<Record> Record::Make(KeySpace space, std::string_view key,
                                     std::unique_ptr<Version> first) {
  BATON_CHECK(!key.empty() && key.size() <= kKeyBytesMax);
  void* const memory = AllocateWarm(sizeof(Record) + key.size());
  const Version& newest = first ? *first.release() : Version::Unwritten();
  return std::unique_ptr<Record>(::new (memory) Record(space, key, newest));
}

std::unique_ptr<Record> Record::MoveTo(void* memory) {
  std::unique_ptr<Record> copy(::new (memory) Record(space(), key(), newest()));
  copy->read_stamp.store(read_stamp.load());
  word_.fetch_or(kMoved);
  return copy;
}

Record::~Record() {
  if ((word_.load() & kMoved) != 0) return;
  for (const Overwrite* next = overwrites(); next != nullptr;) {
    delete std::exchange(next, next->older.load());
  }
  Version::Free(newest_.load());
}

Overwrite& Record::SetIntent() {
  auto* const intent = ::new (AllocateWarm(sizeof(Overwrite))) Overwrite(newest());
  BATON_CHECK((reinterpret_cast<std::uintptr_t>(intent) & ~kAddressMask) == 0);
  std::uint64_t word = word_.load();
  do {
    intent->older.store(OverwriteIn(word), std::memory_order_relaxed);
  } while (!word_.compare_exchange_weak(word, WithOverwrite(word, intent)));
  return *intent;
}

void Record::Install(Overwrite& intent, std::unique_ptr<Version> version, Position serial) {
  BATON_CHECK(version->commit > newest().commit);
  intent.Commit(serial);
  newest_.store(version.release());
}

// The overwrite's own link stays, for readers that are passing through it.
bool Record::TryUnlink(Overwrite* newer, const Overwrite& overwrite) {
  Overwrite* const older = overwrite.older.load();
  if (newer != nullptr) {
    newer->older.store(older, std::memory_order_release);
    return true;
  }
  for (std::uint64_t word = word_.load(); OverwriteIn(word) == &overwrite;) {
    if (word_.compare_exchange_weak(word, WithOverwrite(word, older))) return true;
  }
  return false;
}

std::unique_ptr<const Version> Record::Replace(std::unique_ptr<Version> version) {
  return std::unique_ptr<const Version>(newest_.exchange(version.release()));
}

}  // namespace baton
