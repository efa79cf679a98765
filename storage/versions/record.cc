#include "storage/versions/record.h"

#include <new>
#include <utility>

#include "baton/check.h"

namespace baton {
namespace {

// Room for a T that is followed by a copy of `bytes`, so that both are one allocation.
template <typename T>
void* AllocateWithTail(std::string_view bytes) {
  char* const memory = static_cast<char*>(::operator new(sizeof(T) + bytes.size()));
  bytes.copy(memory + sizeof(T), bytes.size());
  return memory;
}

}  // namespace

std::unique_ptr<Version> Version::Make(std::optional<std::string_view> value,
                                       UnixMillis expires_at) {
  const std::string_view bytes = value.value_or(std::string_view());
  std::unique_ptr<Version> version(::new (AllocateWithTail<Version>(bytes)) Version);
  version->expires_at = expires_at;
  version->present_ = value.has_value();
  version->value_bytes_ = bytes.size();
  return version;
}

std::unique_ptr<Record> Record::Make(KeySpace space, std::string_view key,
                                     std::unique_ptr<Version> first) {
  BATON_CHECK(!key.empty() && key.size() <= kKeyBytesMax);
  std::unique_ptr<Record> record(::new (AllocateWithTail<Record>(key)) Record);
  record->space_ = space;
  record->key_bytes_ = key.size();
  record->newest_.store(first.release(), std::memory_order_relaxed);
  return record;
}

std::unique_ptr<Version> Version::CopyTo(void* memory) const {
  std::unique_ptr<Version> copy(::new (memory) Version);
  copy->commit = commit;
  copy->expires_at = expires_at;
  copy->scheduled = scheduled;
  copy->present_ = present_;
  copy->value_bytes_ = value_bytes_;
  value().copy(static_cast<char*>(memory) + sizeof(Version), value_bytes_);
  return copy;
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
  old.over_serial.store(serial, std::memory_order_relaxed);
  // Pairs with the load of `over_commit` in everyone who goes on to read `over_serial`.
  old.over_commit.store(version->commit, std::memory_order_release);
  newest_.store(version.release());
}

std::unique_ptr<Version> Record::Replace(std::unique_ptr<Version> version) {
  return std::unique_ptr<Version>(newest_.exchange(version.release()));
}

}  // namespace baton
