#include "txn/usage.h"

#include <algorithm>
#include <bit>
#include <map>
#include <string>
#include <string_view>

#include "base/error.h"
#include "txn/common/pacer.h"
#include "txn/database.h"

namespace baton {
namespace {

constexpr std::size_t kPrefixesMax = 10'000;

// jemalloc's size classes: steps of 16 bytes, and from 128 on, four to each doubling.
std::uint64_t Allocated(std::uint64_t bytes) {
  const std::uint64_t step = std::max<std::uint64_t>(16, std::bit_floor(bytes) / 4);
  return (bytes + step - 1) / step * step;
}

std::uint64_t MemoryOf(const Record& record, const Version& version, const Clock& clock) {
  // Slots in B-trees, whose nodes are about three quarters full.
  constexpr std::uint64_t kIndexBytes = 18;
  constexpr std::uint64_t kTimerBytes = 22;
  // A node of its lease's set, whose string holds a short key itself.
  constexpr std::uint64_t kLeaseBytes = 64;
  constexpr std::size_t kShortKeyBytesMax = 15;

  std::uint64_t bytes =
      Allocated(record.footprint_bytes()) + Allocated(version.footprint_bytes()) + kIndexBytes;
  if (version.expires_at() != 0) bytes += kTimerBytes;
  if (version.IsDelayed(clock)) bytes += kTimerBytes;
  if (version.lease() == 0) return bytes;
  const std::size_t key_bytes = record.key().size();
  return bytes + kLeaseBytes + (key_bytes > kShortKeyBytesMax ? Allocated(key_bytes + 1) : 0);
}

// The slashes that all keys of the range must have in common.
std::uint32_t SlashesFixedBy(const KeyRange& range) {
  const std::string_view start = range.start;
  std::size_t shared = std::ranges::mismatch(start, range.end).in1 - start.begin();
  // The end of a prefix differs from it in the last byte.
  if (KeyRange::Prefix(start.substr(0, shared + 1)).end == range.end) ++shared;
  return std::ranges::count(start.substr(0, shared), '/');
}

std::string_view PrefixOf(std::string_view key, std::uint32_t depth) {
  std::size_t bytes = 0;
  for (; depth > 0; --depth) {
    const std::size_t slash = key.find('/', bytes);
    if (slash == std::string_view::npos) break;
    bytes = slash + 1;
  }
  return key.substr(0, bytes);
}

// A prefix is listed with all of its keys or with none, since a full list stays full.
class UsageTable {
 public:
  explicit UsageTable(std::uint64_t bytes_max) : bytes_max_(bytes_max) {}

  PrefixUsage& RowOf(std::string_view prefix) {
    if (last_ != rows_.end() && last_->first == prefix) return last_->second;
    last_ = rows_.find(prefix);
    if (last_ == rows_.end()) {
      if (rows_.size() == kPrefixesMax || bytes_ >= bytes_max_) return unlisted_;
      bytes_ += kReplyItemOverheadBytes + prefix.size();
      last_ = rows_.emplace_hint(rows_.end(), prefix, PrefixUsage());
    }
    return last_->second;
  }

  Usage Finish() const {
    Usage usage{.unlisted = unlisted_};
    for (const auto& [prefix, row] : rows_) usage.prefixes.emplace_back(row).prefix = prefix;
    return usage;
  }

 private:
  using Rows = std::map<std::string, PrefixUsage, std::less<>>;

  const std::uint64_t bytes_max_;
  std::uint64_t bytes_ = 0;
  Rows rows_;
  Rows::iterator last_ = rows_.end();
  PrefixUsage unlisted_;
};

}  // namespace

Task<Result<Usage>> MeasureUsage(const Database& database, KeyRange range, std::uint32_t depth,
                                 Caller caller) {
  BATON_CO_TRY(database.limits().CheckRange(range));
  BATON_CO_TRY(co_await database.leadership().Confirm(*caller.executor));
  if (depth == 0) depth = SlashesFixedBy(range) + 1;

  const Snapshot snapshot = database.snapshots().PinDurable();
  UsageTable table(database.limits().page_bytes);
  Pacer pacer(*caller.executor);
  for (Index::Cursor cursor(database.store().index(), range, false); !cursor.done();) {
    {
      const EpochGuard guard;
      for (const Record* const record : cursor.Next()) {
        const Version& version = record->VisibleAt(snapshot.position());
        if (!version.present()) continue;
        PrefixUsage& row = table.RowOf(PrefixOf(record->key(), depth));
        ++row.keys;
        row.bytes += record->key().size() + version.value().size();
        row.memory_bytes += MemoryOf(*record, version, database.clock());
      }
    }
    co_await pacer.After(Index::Cursor::kBatchMax);
    if (caller.stop.stop_requested()) co_return Error(Code::kAborted, "the request was cancelled");
  }
  BATON_CO_TRY(snapshot.Check());
  co_return table.Finish();
}

}  // namespace baton
