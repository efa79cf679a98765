#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "storage/index/index.h"

namespace baton {

// An index of its own, with calls that take their own guards. Any thread may use it.
struct TestIndex {
  Record* Insert(const std::string& key) {
    const EpochGuard guard;
    return index.Insert(Record::Make(KeySpace::kUser, key, Version::Make("")));
  }

  bool Remove(const std::string& key) {
    const EpochGuard guard;
    const Record* const record = index.Find(key);
    if (record != nullptr) index.Remove(*record);
    return record != nullptr;
  }

  bool Contains(const std::string& key) const {
    const EpochGuard guard;
    // What it finds is what Find then gives.
    index.Prefetch(std::array<std::string_view, 2>{key, std::string_view(key).substr(0, 1)});
    return index.Find(key) != nullptr;
  }

  // In ascending order, whichever way it was walked.
  std::vector<std::string> Scan(const KeyRange& range, bool reverse) const {
    std::vector<std::string> keys;
    for (Index::Cursor cursor(index, range, reverse); !cursor.done();) {
      const EpochGuard guard;
      for (const Record* const record : cursor.Next()) keys.emplace_back(record->key());
    }
    if (reverse) std::ranges::reverse(keys);
    return keys;
  }

  std::uint64_t descents() const { return stats[WaitKind::kIndex].calls; }

  Reclaimer reclaimer;
  WaitStats stats;
  Index index{reclaimer, stats};
};

inline std::string NumberedKey(std::uint64_t number) { return fmt::format("key/{:08}", number); }

}  // namespace baton
