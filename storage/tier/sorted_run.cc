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
// A slot in the hash set at its emptiest and while it grows, or that and a place in the sort.
constexpr std::size_t kBytesPerKey = 32;

struct SpacedKey {
  KeySpace space;
  std::string_view key;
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
  struct Chain {
    // So that a key can find its chain.
    operator SpacedKey() const {
      return {static_cast<KeySpace>(newest->spaced_key().front()), newest->spaced_key().substr(1)};
    }

    mutable Entry* newest;
  };

  struct HashOfKey {
    using is_transparent = void;
    std::size_t operator()(const SpacedKey& spaced) const { return Checksum(spaced.key); }
  };

  struct SameKey {
    using is_transparent = void;
    bool operator()(const SpacedKey& a, const SpacedKey& b) const {
      return a.space == b.space && a.key == b.key;
    }
  };

  void* Allocate(std::size_t words) {
    // A large entry gets an arena of its own, so that the rest of the last is not wasted.
    if (words > kArenaWords / 16) return arenas.emplace_back(words).data();
    if (words > unused.size()) unused = arenas.emplace_back(kArenaWords);
    void* const memory = unused.data();
    unused = unused.subspan(words);
    return memory;
  }

  std::vector<std::vector<std::uint64_t>> arenas;
  std::span<std::uint64_t> unused;
  absl::flat_hash_set<Chain, HashOfKey, SameKey> chains;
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
  Entry*& newest = contents_->chains
                       .lazy_emplace(SpacedKey{row.space, row.key},
                                     [this](const auto& construct) {
                                       construct(Contents::Chain{nullptr});
                                       bytes_ += kBytesPerKey;
                                     })
                       ->newest;
  const bool drops = newest != nullptr && row.commit <= horizon_;
  std::string& change = contents_->change;
  change.clear();
  PutChange(change, row);
  const std::size_t words = WordsFor(row.key, change);
  if (drops && words <= WordsFor(row.key, newest->change())) {
    newest = CopyTo(newest, row, change, nullptr);
    return;
  }
  newest = CopyTo(contents_->Allocate(words), row, change, drops ? nullptr : newest);
  bytes_ += 8 * words;
}

void SortedRun::Clear() {
  contents_ = std::make_unique<Contents>();
  bytes_ = 0;
}

std::vector<const SortedRun::Entry*> SortedRun::Sorted() const {
  std::vector<const Entry*> entries;
  entries.reserve(contents_->chains.size());
  for (const Contents::Chain& chain : contents_->chains) entries.push_back(chain.newest);
  std::ranges::sort(entries, {}, &Entry::spaced_key);
  return entries;
}

}  // namespace baton
