#include "tests/faults/ledger.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "wal/format.h"

namespace baton::faults {
namespace {

std::string OwnKey(std::size_t index) { return fmt::format("commit/{}", index); }

// No two pages of it are alike, and it compresses well.
std::string InventValue(Random& random) {
  std::size_t bytes = random() % 100;
  if (random() % 8 == 0) bytes = random() % (3 * kBlockBytes);
  if (random() % 50 == 0) bytes = wal::kSegmentBytesMin + random() % (2 * wal::kSegmentBytesMin);
  std::string value;
  while (value.size() < bytes) value += fmt::format("{:.<500}", random());
  value.resize(bytes);
  return value;
}

std::string Describe(const std::vector<Item>& items, std::vector<Item>::const_iterator item) {
  if (item == items.end()) return "no more keys";
  return fmt::format("{} = {} at version {}", item->key, QuoteBriefly(item->value), item->version);
}

}  // namespace

std::size_t Ledger::Invent(Random& random) {
  const std::size_t index = attempts_.size();
  OneShot request{.operations = {Operation::Put(OwnKey(index), ""), Operation::Add("commits", 1)}};
  for (std::uint64_t left = random() % 6; left > 0; --left) {
    const std::string key = fmt::format("key/{}", random() % 16);
    const std::string counter = fmt::format("counter/{}", random() % 4);
    const std::uint64_t choice = random() % 8;
    request.operations.push_back(choice < 4   ? Operation::Put(key, InventValue(random))
                                 : choice < 6 ? Operation::Delete(key)
                                              : Operation::Add(counter, choice == 6 ? 7 : -2));
  }
  if (random() % 3 == 0) request.idempotency_id = OwnKey(index);
  attempts_.push_back({std::make_shared<const OneShot>(std::move(request))});
  return index;
}

void Ledger::Record(std::size_t index, const Result<Commit>& outcome) {
  Attempt& attempt = attempts_[index];
  if (outcome.ok()) {
    attempt.fate = Fate::kCommitted;
    attempt.version = outcome->version;
    highest_given_ = std::max(highest_given_, outcome->version);
  } else {
    attempt.fate = outcome.status().code() == Code::kOutcomeUnknown ? Fate::kInDoubt : Fate::kGone;
  }
}

Position Ledger::newest_committed() const {
  Position newest = 0;
  for (const Attempt& attempt : attempts_) {
    if (attempt.fate == Fate::kCommitted) newest = std::max(newest, attempt.version);
  }
  return newest;
}

Status Ledger::Reconcile(const std::vector<Item>& found, Position acknowledged) {
  for (std::size_t index = 0; index < attempts_.size(); ++index) {
    Attempt& attempt = attempts_[index];
    const std::string key = OwnKey(index);
    const auto item = std::ranges::lower_bound(found, key, {}, &Item::key);
    if (item == found.end() || item->key != key) {
      if (attempt.fate == Fate::kCommitted && attempt.version <= acknowledged) {
        return Error(Code::kCorruption, "{} was acknowledged at version {}, and is lost", key,
                     attempt.version);
      }
      attempt.fate = Fate::kGone;
    } else if (attempt.fate == Fate::kInDoubt) {
      Record(index, Commit{item->version});
    }
  }

  const std::vector<Item> expected = Replay();
  const auto [wanted, got] = std::ranges::mismatch(expected, found);
  if (wanted == expected.end() && got == found.end()) return {};
  return Error(Code::kCorruption, "the data is no prefix of the commits: expected {}, found {}",
               Describe(expected, wanted), Describe(found, got));
}

std::vector<Item> Ledger::Replay() const {
  std::multimap<Position, const OneShot*> commits;
  for (const Attempt& attempt : attempts_) {
    if (attempt.fate == Fate::kCommitted) commits.emplace(attempt.version, attempt.request.get());
  }

  std::map<std::string_view, Item> state;
  for (const auto& [version, request] : commits) {
    for (const Operation& write : request->operations) {
      if (write.kind == Operation::Kind::kDelete) {
        state.erase(write.key);
        continue;
      }
      Item& item = state.try_emplace(write.key, Item{write.key, "0"}).first->second;
      item.value = write.kind == Operation::Kind::kPut
                       ? write.value
                       : std::to_string(std::stoll(item.value) + write.delta);
      item.version = version;
    }
  }

  std::vector<Item> items;
  items.reserve(state.size());
  for (auto& [key, item] : state) items.push_back(std::move(item));
  return items;
}

}  // namespace baton::faults
