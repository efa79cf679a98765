#include "storage/tier/table_cursor.h"

#include <rocksdb/iterator.h>
#include <rocksdb/perf_level.h>

#include <utility>

#include "base/error.h"
#include "base/quote.h"

namespace baton {
namespace {

constexpr int kStepsBeforeSeeking = 4;
// Half of all random targets ascend too, and steps towards those would read blocks for nothing.
constexpr std::uint64_t kAscentsBeforeStepping = 4;

Code CodeOf(const rocksdb::Status& failure) {
  // RocksDB has no code for this.
  if (failure.ToString().find("Too many open files") != std::string::npos) return Code::kOverloaded;
  return failure.IsIOError() ? Code::kIoError : Code::kCorruption;
}

}  // namespace

Status FromRocksDb(const rocksdb::Status& status, std::string_view what) {
  if (status.ok()) return {};
  return Error(CodeOf(status), "could not {}: {}", what, status.ToString());
}

TableCursor::TableCursor(rocksdb::Iterator* owned, std::string name)
    : iterator_(owned), name_(std::move(name)) {
  // Nobody reads the counters that RocksDB keeps for each thread.
  rocksdb::SetPerfLevel(rocksdb::PerfLevel::kDisable);
}

TableCursor::~TableCursor() = default;

Result<bool> TableCursor::Seek(std::string_view target) {
  const auto is_short = [&] { return iterator_->Valid() && key() < target; };
  const bool ascends = sought_ && *sought_ <= target;
  ascents_ = ascends ? ascents_ + 1 : 0;
  if (ascents_ >= kAscentsBeforeStepping) {
    for (int steps = 0; steps < kStepsBeforeSeeking && is_short(); ++steps) iterator_->Next();
  }
  if (!ascends || is_short()) iterator_->Seek(target);
  sought_ = target;
  return Outcome();
}

Result<bool> TableCursor::SeekBelow(std::string_view target) {
  sought_.reset();
  iterator_->SeekForPrev(target);
  if (iterator_->Valid() && key() == target) iterator_->Prev();
  return Outcome();
}

Result<bool> TableCursor::Next() {
  sought_.reset();
  iterator_->Next();
  return Outcome();
}

std::string_view TableCursor::key() const { return iterator_->key().ToStringView(); }

std::string_view TableCursor::value() const { return iterator_->value().ToStringView(); }

Status TableCursor::Malformed() const {
  return Error(Code::kCorruption, "could not read {}: {} is malformed", name_,
               iterator_->Valid() ? "the entry " + QuoteBriefly(key()) : "its end");
}

Result<bool> TableCursor::Outcome() {
  if (iterator_->Valid()) return true;
  if (iterator_->status().ok()) return false;
  sought_.reset();
  return FromRocksDb(iterator_->status(), "read " + name_);
}

}  // namespace baton
