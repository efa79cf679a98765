#include "storage/tier/sorted_run.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <new>
#include <span>

#include "base/checksum.h"
#include "base/units.h"

namespace baton {
namespace {

constexpr std::size_t kArenaWords = 256 * kKiB / sizeof(std::uint64_t);
// A slot in the hash set at its emptiest and while it grows, or that and two places in the sort.
constexpr std::size_t kBytesPerKey = 40;

class Arena {
 public:
  void* Allocate(std::size_t words) {
    // A large entry gets a block of its own, so that the rest of the last is not wasted.
    if (words > kArenaWords / 16) return blocks_.emplace_back(words).data();
    if (words > unused_.size()) unused_ = blocks_.emplace_back(kArenaWords);
    void* const memory = unused_.data();
    unused_ = unused_.subspan(words);
    return memory;
  }

 private:
  std::vector<std::vector<std::uint64_t>> blocks_;
  std::span<std::uint64_t> unused_;
};

std::size_t WordsFor(std::string_view key, std::string_view change) {
  return (sizeof(SortedRun::Entry) + 1 + key.size() + change.size() + 7) / 8;
}

SortedRun::Entry* CopyTo(void* memory, const Row& row, std::string_view change,
                         const SortedRun::Entry* older) {
  auto* const entry = new (memory)
      SortedRun::Entry{older, row.commit, static_cast<std::uint32_t>(1 + row.key.size()),
                       static_cast<std::uint32_t>(change.size())};
  char* tail = reinterpret_cast<char*>(entry + 1);
  *tail++ = static_cast<char>(row.space);
  std::ranges::copy(change, std::ranges::copy(row.key, tail).out);
  return entry;
}

}  // namespace

struct SortedRun::Contents {
  // Followed by a copy of its spaced key. Chains lie apart from the entries, and are so much
  // smaller that finding and sorting them stays in the cache.
  struct Chain {
    std::string_view spaced_key() const {
      return {reinterpret_cast<const char*>(this + 1), spaced_key_bytes};
    }

    Entry* newest;
    std::size_t spaced_key_bytes;
  };

  struct Slot {
    operator std::string_view() const { return chain->spaced_key(); }  // So that a key finds it.

    Chain* chain;
  };

  struct HashOfKey {
    using is_transparent = void;
    std::size_t operator()(std::string_view key) const { return Checksum(key); }
  };

  struct SameKey {
    using is_transparent = void;
    bool operator()(std::string_view a, std::string_view b) const { return a == b; }
  };

  Arena entry_memory;
  Arena chain_memory;
  absl::flat_hash_set<Slot, HashOfKey, SameKey> chains;
  std::string spaced_key;
  std::string change;
};

Row SortedRun::Entry::row() const {
  const std::string_view key = spaced_key();
  Row row{static_cast<KeySpace>(key.front()), key.substr(1)};
  Decoder decoder(change());
  BATON_CHECK(TakeChange(decoder, row));
  return row;
}

SortedRun::SortedRun(Position horizon)
    : horizon_(horizon), contents_(std::make_unique<Contents>()) {}

SortedRun::~SortedRun() = default;

void SortedRun::Add(const Row& row) {
  using Chain = Contents::Chain;
  std::string& key = contents_->spaced_key;
  key.assign(1, static_cast<char>(row.space)).append(row.key);
  const auto start_chain = [this, &key](const auto& construct) {
    const std::size_t words = (sizeof(Chain) + key.size() + 7) / 8;
    auto* const chain = new (contents_->chain_memory.Allocate(words)) Chain{nullptr, key.size()};
    key.copy(reinterpret_cast<char*>(chain + 1), key.size());
    construct(Contents::Slot{chain});
    bytes_ += kBytesPerKey + 8 * words;
  };
  Entry*& newest =
      contents_->chains.lazy_emplace(std::string_view(key), start_chain)->chain->newest;
  const bool drops = newest != nullptr && row.commit <= horizon_;
  std::string& change = contents_->change;
  change.clear();
  PutChange(change, row);
  const std::size_t words = WordsFor(row.key, change);
  if (drops && words <= WordsFor(row.key, newest->change())) {
    newest = CopyTo(newest, row, change, nullptr);
    return;
  }
  newest = CopyTo(contents_->entry_memory.Allocate(words), row, change, drops ? nullptr : newest);
  bytes_ += 8 * words;
}

void SortedRun::Clear() {
  contents_ = std::make_unique<Contents>();
  bytes_ = 0;
}

std::vector<const SortedRun::Entry*> SortedRun::Sorted() const {
  using Chain = Contents::Chain;
  std::string().swap(contents_->change);  // It is as large as the largest value.
  std::vector<const Chain*> chains;
  chains.reserve(contents_->chains.size());
  for (const Contents::Slot& slot : contents_->chains) chains.push_back(slot.chain);
  std::ranges::sort(chains, {}, &Chain::spaced_key);
  std::vector<const Entry*> entries(chains.size());
  std::ranges::transform(chains, entries.begin(), &Chain::newest);
  return entries;
}

}  // namespace baton
