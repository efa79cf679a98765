#include "txn/write_set.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.h"

namespace baton {
namespace {

// Also the most that a sum can add to a log record.
constexpr std::size_t kAdditionBytes = sizeof(Addition);

std::uint64_t BytesOf(const Write& write) {
  return (write.replacement ? write.replacement->value().size() : 0) +
         write.additions.size() * kAdditionBytes;
}

}  // namespace

Result<std::optional<EntryView>> Write::ApplyTo(std::string_view key, const Version* stored,
                                                CheckBounds check, std::string& scratch) const {
  const std::optional<EntryView> base = ViewOf(replacement ? replacement.get() : stored);
  if (additions.empty()) return base;
  const Result<std::int64_t> sum = Sum(key, base, additions, check);
  BATON_TRY(sum);
  scratch = std::to_string(*sum);
  return EntryView{scratch, 0};
}

void WriteSet::Add(const Operation& operation) {
  const auto [entry, is_new] = writes_.try_emplace(operation.key);
  Write& write = entry->second;
  if (is_new) bytes_ += operation.key.size();

  Undo undo{.write = entry};
  if (operation.kind == Operation::Kind::kAdd) {
    write.additions.push_back({operation.delta, operation.bounds});
    bytes_ += kAdditionBytes;
    undo.added = !is_new;
  } else {
    std::optional<std::string_view> value;
    if (operation.kind == Operation::Kind::kPut) value = operation.value;
    Write old = std::exchange(write, Write{Version::Make(value)});
    bytes_ += BytesOf(write);
    if (!has_savepoints()) bytes_ -= BytesOf(old);
    if (!is_new) undo.replaced = std::move(old);
  }
  if (has_savepoints()) {
    if (!is_new) bytes_ += sizeof(Undo);
    undo_.push_back(std::move(undo));
  }
}

const Write* WriteSet::Find(std::string_view key) const {
  const auto entry = writes_.find(key);
  return entry == writes_.end() ? nullptr : &entry->second;
}

void WriteSet::Savepoint(std::string name, std::size_t locks) {
  bytes_ += sizeof(Mark) + name.size();
  savepoints_.push_back({std::move(name), undo_.size(), bytes_, locks});
}

std::optional<std::size_t> WriteSet::RollBackTo(std::string_view name) {
  const auto newest_first = std::views::reverse(savepoints_);
  const auto found = std::ranges::find(newest_first, name, &Mark::name);
  if (found == newest_first.end()) return std::nullopt;
  savepoints_.erase(found.base(), savepoints_.end());

  const Mark& mark = savepoints_.back();
  for (; undo_.size() > mark.undo_size; undo_.pop_back()) {
    Undo& undo = undo_.back();
    if (undo.replaced) {
      undo.write->second = *std::move(undo.replaced);
    } else if (undo.added) {
      undo.write->second.additions.pop_back();
    } else {
      writes_.erase(undo.write);
    }
  }
  bytes_ = mark.bytes;
  return mark.locks;
}

}  // namespace baton
