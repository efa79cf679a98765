#include "txn/commit/write_set.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.h"
#include "txn/common/limits.h"

namespace baton {
namespace {

// What an update counts toward the limit on a transaction's size. It covers the update's memory,
// and the most that a sum can add to a log record.
constexpr std::size_t kUpdateBytes = 56;
static_assert(sizeof(DeferredUpdate) <= kUpdateBytes);

// With its node and its Version, an entry must stay near kWriteOverheadBytes.
static_assert(sizeof(WriteSet::Entries::value_type) <= 128);

}  // namespace

Result<std::unique_ptr<Version>> WriteSet::Buffered::Evaluate(std::string_view key,
                                                              const Version& stored) {
  for (const KeyWrite& earlier : superseded) BATON_TRY(earlier.Check(key, stored));
  return std::move(write).Evaluate(key, stored);
}

void WriteSet::Add(const Operation& operation, const Clock& clock, bool overwrites) {
  // Keys that come in order cost one comparison each.
  const std::size_t size_before = entries_.size();
  const auto entry = entries_.try_emplace(entries_.end(), RecycledString(operation.key));
  const bool is_new = entries_.size() > size_before;
  auto& [write, superseded] = entry->second;
  std::unique_ptr<Version> replacement = ReplacementOf(operation, clock, overwrites);
  Undo undo{entry, Undo::Kind::kUpdated};
  if (replacement == nullptr) {
    write.PushUpdate(UpdateOf(operation, clock));
    bytes_ += kUpdateBytes;
  } else {
    undo.kind = write.updates().empty() ? Undo::Kind::kReplaced : Undo::Kind::kSuperseded;
    if (undo.kind == Undo::Kind::kSuperseded) std::swap(write, superseded.emplace_back());
    bytes_ += replacement->value().size();
    undo.replaced = write.ExchangeReplacement(std::move(replacement));
  }
  stores_ = stores_ || Stores(operation);

  if (is_new) {
    undo.kind = Undo::Kind::kCreated;
    bytes_ += operation.key.size();
  }
  if (has_savepoints()) {
    if (!is_new) bytes_ += sizeof(Undo);
    undo_.push_back(std::move(undo));
  } else if (undo.replaced != nullptr) {
    bytes_ -= undo.replaced->value().size();
  }
}

const VersionedPuts::Put& WriteSet::AddVersioned(const Operation& put, const Clock& clock) {
  const VersionedPuts::Put& added = versioned_.Add(put, clock);
  bytes_ += added.stand_in.size() + put.value.size();
  stores_ = true;
  return added;
}

void WriteSet::Clear() {
  entries_.clear();
  if (!versioned_.empty()) versioned_.Truncate(0);
  bytes_ = 0;
  stores_ = false;
  if (savepoints_.empty()) return;
  undo_ = std::vector<Undo>();
  savepoints_ = std::vector<SavedState>();
}

const KeyWrite* WriteSet::Find(std::string_view key) const {
  const auto entry = entries_.find(key);
  return entry == entries_.end() ? nullptr : &entry->second.write;
}

void WriteSet::Savepoint(std::string name, std::size_t locks) {
  bytes_ += sizeof(SavedState) + name.size();
  savepoints_.push_back({std::move(name), undo_.size(), versioned_.size(), bytes_, locks});
}

std::optional<std::size_t> WriteSet::RollBackTo(std::string_view name) {
  const auto newest_first = std::views::reverse(savepoints_);
  const auto found = std::ranges::find(newest_first, name, &SavedState::name);
  if (found == newest_first.end()) return std::nullopt;
  savepoints_.erase(found.base(), savepoints_.end());

  const SavedState& saved = savepoints_.back();
  for (; undo_.size() > saved.undo_size; undo_.pop_back()) {
    Undo& undo = undo_.back();
    auto& [write, superseded] = undo.entry->second;
    switch (undo.kind) {
      case Undo::Kind::kCreated:
        entries_.erase(undo.entry);
        break;
      case Undo::Kind::kUpdated:
        write.PopUpdate();
        break;
      case Undo::Kind::kReplaced:
        write.ExchangeReplacement(std::move(undo.replaced));
        break;
      case Undo::Kind::kSuperseded:
        write = std::move(superseded.back());
        superseded.pop_back();
        break;
    }
  }
  versioned_.Truncate(saved.versioned_size);
  bytes_ = saved.bytes;
  return saved.locks;
}

}  // namespace baton
