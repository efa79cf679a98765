#include "storage/versions/record.h"

#include <utility>

#include "baton/check.h"
#include "storage/versions/allocate.h"

namespace baton {

std::unique_ptr<Record> Record::Make(KeySpace space, std::string_view key,
                                     std::unique_ptr<Version> first) {
  BATON_CHECK(!key.empty() && key.size() <= kKeyBytesMax);
  std::unique_ptr<Record> record(::new (AllocateWithTail<Record>(key)) Record);
  record->space_ = space;
  record->key_bytes_ = key.size();
  record->newest_.store(first.release(), std::memory_order_relaxed);
  return record;
}

std::unique_ptr<Record> Record::MoveTo(void* memory) {
  std::unique_ptr<Record> copy(::new (memory) Record);
  copy->read_stamp.store(read_stamp.load());
  copy->space_ = space_;
  copy->key_bytes_ = key_bytes_;
  copy->newest_.store(newest_.load());
  key().copy(static_cast<char*>(memory) + sizeof(Record), key_bytes_);
  moved_ = true;
  return copy;
}

Record::~Record() {
  if (moved_) return;
  for (Version* version = newest_.load(); version != nullptr;) {
    delete std::exchange(version, version->older.load());
  }
}

void Record::Install(std::unique_ptr<Version> version, Position serial) {
  Version& old = newest();
  BATON_CHECK(version->commit > old.commit);
  version->older.store(&old, std::memory_order_relaxed);
  old.overwriter_serial.store(serial, std::memory_order_relaxed);
  // Pairs with the load of `overwriter_commit` in everyone who goes on to read `overwriter_serial`.
  old.overwriter_commit.store(version->commit, std::memory_order_release);
  newest_.store(version.release());
}

std::unique_ptr<Version> Record::Replace(std::unique_ptr<Version> version) {
  return std::unique_ptr<Version>(newest_.exchange(version.release()));
}

}  // namespace baton
