#include "bench/workloads/write_journal.h"

#include <charconv>

#include "base/error.h"

namespace baton::bench {
namespace {

// Bounds the memory of a long run. Reads of older writes are checked only for their values.
constexpr std::size_t kRememberedWrites = 10'000'000;

}  // namespace

std::string WriteJournal::ValueOf(std::uint64_t number) {
  std::string value = FillerValue();
  std::to_chars(value.data(), value.data() + value.size(), number);
  return value;
}

std::uint64_t WriteJournal::Begin(Instant now) {
  const std::scoped_lock lock(mutex_);
  if (writes_.size() == kRememberedWrites) {
    writes_.pop_front();
    ++forgotten_;
  }
  writes_.push_back({.sent = now});
  return forgotten_ + writes_.size() - 1;
}

void WriteJournal::Acknowledge(std::uint64_t number, Position version, Instant now) {
  const std::scoped_lock lock(mutex_);
  if (number < forgotten_) return;
  Write& write = writes_[number - forgotten_];
  write.acknowledged = now;
  write.version = version;
}

const WriteJournal::Write* WriteJournal::Find(std::uint64_t number) const {
  if (number < forgotten_ || number - forgotten_ >= writes_.size()) return nullptr;
  return &writes_[number - forgotten_];
}

Result<bool> WriteJournal::Judge(std::uint32_t row, const Entry& entry, Instant earliest,
                                 Instant latest) const {
  const auto wrong = [&](std::string_view how) {
    return Error(Code::kCorruption, "a read of the past gave version {} of \"{}\", {}",
                 entry.version, table_.At(row).view(), how);
  };
  const std::scoped_lock lock(mutex_);
  std::uint64_t next = row;
  if (entry.value != FillerValue()) {
    std::uint64_t number = 0;
    std::from_chars(entry.value.data(), entry.value.data() + entry.value.size(), number);
    if (entry.value != ValueOf(number) || number % table_.rows() != row ||
        number >= forgotten_ + writes_.size()) {
      return wrong("with a value that no writer put there");
    }
    if (const Write* const write = Find(number)) {
      if (write->version != 0 && write->version != entry.version) {
        return wrong("with the value of another version");
      }
      if (write->sent > latest) return wrong("which is later than the time asked for");
    }
    next = number + table_.rows();
  }
  // Writes that are in flight together commit in any order, so the row's next may be the older.
  for (; const Write* const write = Find(next); next += table_.rows()) {
    if (write->version == 0) return false;
    if (write->version < entry.version) continue;
    if (write->acknowledged >= earliest) return true;
    return wrong("which had been replaced by the time asked for");
  }
  return next < forgotten_;
}

}  // namespace baton::bench
