#include "storage/tier/sorted_run.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <boost/sort/pdqsort/pdqsort.hpp>
#include <new>
#include <optional>
#include <span>
#include <utility>

#include "base/checksum.h"
#include "base/units.h"

namespace baton {
namespace {

constexpr std::size_t kArenaWords = 256 * kKiB / sizeof(std::uint64_t);
// A slot in the hash set at its emptiest, and while that grows or is copied for the sort.
constexpr std::size_t kBytesPerKey = 58;

class Arena {
 public:
  void* Allocate(std::size_t words) {
    // A large entry gets a block of its own, so that the rest of the last is not wasted.
    if (words > kArenaWords / 16) return NewBlock(words).data();
    if (words > unused_.size()) unused_ = NewBlock(kArenaWords);
    void* const memory = unused_.data();
    unused_ = unused_.subspan(words);
    return memory;
  }

 private:
  using Block = std::uint64_t[];  // NOLINT(modernize-avoid-c-arrays): a vector would zero it.

  std::span<std::uint64_t> NewBlock(std::size_t words) {
    return {blocks_.emplace_back(std::make_unique_for_overwrite<Block>(words)).get(), words};
  }

  std::vector<std::unique_ptr<Block>> blocks_;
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
  change.copy(tail + row.key.copy(tail, row.key.size()), change.size());
  return entry;
}

// Followed by a copy of its spaced key. Chains lie apart from the entries, and are so much smaller
// that more of them stay in the cache.
struct Chain {
  std::string_view spaced_key() const {
    return {reinterpret_cast<const char*>(this + 1), spaced_key_bytes};
  }

  SortedRun::Entry* newest;
  std::size_t spaced_key_bytes;
};

// A chain, with a number that stands in for its key and so spares a cache miss. In the hash set,
// that is the key's hash. In the sort, it is some of the key's bytes.
struct TaggedChain {
  std::string_view spaced_key() const { return chain->spaced_key(); }

  std::uint64_t tag;
  Chain* chain;
};

struct TaggedKey {
  std::string_view spaced_key() const { return key; }

  std::uint64_t tag;
  std::string_view key;
};

struct HashByTag {
  using is_transparent = void;
  std::size_t operator()(const auto& tagged) const { return tagged.tag; }
};

struct SameTaggedKey {
  using is_transparent = void;
  bool operator()(const auto& a, const auto& b) const {
    return a.tag == b.tag && a.spaced_key() == b.spaced_key();
  }
};

constexpr std::size_t kDigitBytes = 7;

// The next bytes, and then how many there are, so that a key comes before those that it starts.
std::uint64_t DigitOf(std::string_view rest) {
  std::uint64_t bytes = 0;
  const std::size_t count = rest.copy(reinterpret_cast<char*>(&bytes), kDigitBytes);
  return __builtin_bswap64(bytes) | count;
}

// Sorts distinct keys by their first digit, then those that tie by their second, and so on. Each
// round reads a key once, where comparing keys would miss the cache at every comparison.
void SortByKey(std::span<TaggedChain> all) {
  constexpr std::size_t kFewKeys = 16;
  constexpr std::size_t kKeysAhead = 8;
  std::vector<std::pair<std::span<TaggedChain>, std::size_t>> unsorted = {{all, 0}};
  while (!unsorted.empty()) {
    auto [part, common_bytes] = unsorted.back();
    unsorted.pop_back();
    for (std::size_t i = 0; i < part.size(); ++i) {
      if (i + kKeysAhead < part.size()) __builtin_prefetch(part[i + kKeysAhead].chain + 1);
      part[i].tag = DigitOf(part[i].spaced_key().substr(common_bytes));
    }
    boost::sort::pdqsort_branchless(part.begin(), part.end(),
                                    [](const auto& a, const auto& b) { return a.tag < b.tag; });
    while (!part.empty()) {
      const auto differs = [tag = part.front().tag](const auto& one) { return one.tag != tag; };
      const std::span tied(part.begin(), std::ranges::find_if(part, differs));
      part = part.subspan(tied.size());
      if (tied.size() > kFewKeys) {
        unsorted.emplace_back(tied, common_bytes + kDigitBytes);
      } else if (tied.size() > 1) {
        std::ranges::sort(tied, {}, &TaggedChain::spaced_key);
      }
    }
  }
}

}  // namespace

struct SortedRun::Contents {
  // What only Add needs.
  struct Intake {
    absl::flat_hash_set<TaggedChain, HashByTag, SameTaggedKey> chains;
    std::string spaced_key;
    std::string change;
  };

  Arena entry_memory;
  Arena chain_memory;
  std::optional<Intake> intake{std::in_place};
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

SortedRun::SortedRun(SortedRun&& other) noexcept = default;
SortedRun& SortedRun::operator=(SortedRun&& other) noexcept = default;
SortedRun::~SortedRun() = default;

void SortedRun::Add(const Row& row) {
  BATON_CHECK(contents_->intake.has_value());
  auto& [chains, key, change] = *contents_->intake;
  key.assign(1, static_cast<char>(row.space)).append(row.key);
  const TaggedKey sought{Checksum(key), key};
  const auto start_chain = [this, &sought](const auto& construct) {
    const std::size_t bytes = sought.key.size();
    const std::size_t words = (sizeof(Chain) + bytes + 7) / 8;
    auto* const chain = new (contents_->chain_memory.Allocate(words)) Chain{nullptr, bytes};
    sought.key.copy(reinterpret_cast<char*>(chain + 1), bytes);
    construct(TaggedChain{sought.tag, chain});
    bytes_ += kBytesPerKey + 8 * words;
  };
  chains.prefetch(sought);
  change.clear();
  PutChange(change, row);
  Entry*& newest = chains.lazy_emplace(sought, start_chain)->chain->newest;
  const bool drops = newest != nullptr && row.commit <= horizon_;
  const std::size_t words = WordsFor(row.key, change);
  if (drops && words <= WordsFor(row.key, newest->change())) {
    newest = CopyTo(newest, row, change, nullptr);
    return;
  }
  newest = CopyTo(contents_->entry_memory.Allocate(words), row, change, drops ? nullptr : newest);
  bytes_ += 8 * words;
}

std::vector<const SortedRun::Entry*> SortedRun::Sort() {
  BATON_CHECK(contents_->intake.has_value());
  const auto& chains = contents_->intake->chains;
  std::vector<TaggedChain> sorted(chains.begin(), chains.end());
  contents_->intake.reset();
  SortByKey(sorted);
  std::vector<const Entry*> entries(sorted.size());
  std::ranges::transform(sorted, entries.begin(),
                         [](const auto& one) { return one.chain->newest; });
  return entries;
}

}  // namespace baton
