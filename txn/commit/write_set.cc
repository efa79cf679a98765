#include "txn/commit/write_set.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/error.h"

namespace baton {
namespace {

// Also the most that a sum can add to a log record.
constexpr std::size_t kAmendmentBytes = sizeof(Amendment);

}  // namespace

Change::Net Change::net() const {
  Net net = nets.empty() ? Net() : nets.back();
  for (auto i = static_cast<std::uint32_t>(nets.size()); i < amendments.size(); ++i) {
    if (amendments[i].adds) {
      net.first_add = std::min(net.first_add, i);
      net.delta += amendments[i].delta;
    } else {
      net.last_expire = i;
    }
    nets.push_back(net);
  }
  return net;
}

Result<std::optional<EntryView>> Change::Apply(std::string_view key, const Version* stored,
                                               std::string& scratch) const {
  const std::optional<EntryView> base = ViewOf(replacement ? replacement.get() : stored);
  return Amend(key, base, amendments, CheckBounds::kYes, scratch);
}

Result<std::optional<EntryView>> Change::Preview(std::string_view key, const Version* stored,
                                                 std::string& scratch) const {
  const std::optional<EntryView> base = ViewOf(replacement ? replacement.get() : stored);
  const Net all = net();
  absl::InlinedVector<Amendment, 2> steps;
  for (const std::uint32_t i :
       {std::min(all.first_add, all.last_expire), std::max(all.first_add, all.last_expire)}) {
    if (i == Net::kNone) continue;
    // The sum may fit though the net does not. After three whole steps it cannot.
    __int128 rest = amendments[i].adds ? all.delta : 0;
    do {
      const auto part = static_cast<std::int64_t>(std::clamp<__int128>(rest, INT64_MIN, INT64_MAX));
      steps.emplace_back(amendments[i]).delta = part;
      rest -= part;
    } while (rest != 0 && steps.size() < 4);
  }
  return Amend(key, base, steps, CheckBounds::kNo, scratch);
}

Result<std::unique_ptr<Version>> Write::Resolve(std::string_view key, const Version& stored) {
  std::string sum;
  for (const Change& change : superseded) {
    BATON_TRY(change.Apply(key, &stored, sum));
  }
  if (amendments.empty()) return std::move(replacement);
  const Result<std::optional<EntryView>> result = Apply(key, &stored, sum);
  BATON_TRY(result);
  return VersionOf(*result);
}

void WriteSet::Add(const Operation& operation, const Clock& clock) {
  const auto [entry, is_new] = writes_.try_emplace(operation.key);
  Write& write = entry->second;
  Undo undo{entry, Undo::Kind::kAdded};
  if (operation.kind == Operation::Kind::kAdd || operation.kind == Operation::Kind::kExpire) {
    write.amendments.push_back(Amendment::Of(operation, clock));
    bytes_ += kAmendmentBytes;
  } else {
    undo.kind = write.amendments.empty() ? Undo::Kind::kReplaced : Undo::Kind::kSuperseded;
    if (undo.kind == Undo::Kind::kSuperseded) {
      write.superseded.push_back(std::exchange<Change>(write, {}));
    }
    std::optional<std::string_view> value;
    if (operation.kind == Operation::Kind::kPut) value = operation.value;
    undo.replaced = std::exchange(write.replacement,
                                  Version::Make(value, value ? ExpiryOf(operation, clock) : 0));
    bytes_ += write.replacement->value().size();
  }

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

void WriteSet::Clear() {
  writes_.clear();
  bytes_ = 0;
  undo_ = std::vector<Undo>();
  savepoints_ = std::vector<Mark>();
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
    Write& write = undo.write->second;
    switch (undo.kind) {
      case Undo::Kind::kCreated:
        writes_.erase(undo.write);
        break;
      case Undo::Kind::kAdded:
        write.amendments.pop_back();
        if (write.nets.size() > write.amendments.size()) write.nets.pop_back();
        break;
      case Undo::Kind::kReplaced:
        write.replacement = std::move(undo.replaced);
        break;
      case Undo::Kind::kSuperseded:
        static_cast<Change&>(write) = std::move(write.superseded.back());
        write.superseded.pop_back();
        break;
    }
  }
  bytes_ = mark.bytes;
  return mark.locks;
}

}  // namespace baton
