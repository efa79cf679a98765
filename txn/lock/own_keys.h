#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string_view>

#include "baton/key_range.h"
#include "txn/commit/write_set.h"
#include "txn/lock/locker.h"

namespace baton {

// The keys that a transaction has locked or written, less those found to be absent for it. A work
// queue's bookmark knows nothing of them, yet `skip locked` must return them. Keeping them in order
// makes each job cost the same however many the transaction has taken.
//
// Threads:  one at a time.
// Lifetime: cleared whenever a lock that it knows of is released, or a write is taken back.
class OwnKeys {
 public:
  OwnKeys(const Locker& locker, const WriteSet& writes) : locker_(locker), writes_(writes) {}

  void NoteWrite(std::string_view key);
  void Clear();

  // The first in a scan of `range` that may be present.
  std::optional<std::string_view> First(const KeyRange& range, bool reverse);

 private:
  const Locker& locker_;
  const WriteSet& writes_;
  bool started_ = false;  // Nothing is kept until somebody asks.
  std::size_t locks_seen_ = 0;
  std::set<std::string_view> keys_;
};

}  // namespace baton
