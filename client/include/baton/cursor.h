#pragma once

#include <cstddef>
#include <functional>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "baton/input_iterator.h"
#include "baton/status.h"
#include "baton/types.h"

namespace baton::client {

// The items of a scan, fetched a page at a time as a loop asks for them. From `Iterate`.
//
//   for (Result<Item>& item : db.Iterate({.range = KeyRange::Prefix("order/")})) {
//     if (!item.ok()) return item.status();
//   }
//
// Threads:  one at a time, and not in a callback.
// Lifetime: ends before its Client. Dropping it ends the scan.
class Cursor {
 public:
  using Iterator = InputIterator<Cursor, Item>;

  Cursor(Cursor&&) = default;
  Cursor& operator=(Cursor&&) = default;

  Iterator begin() { return Iterator(*this); }
  std::default_sentinel_t end() const { return {}; }

  // What the items were read at: a watch `after` it misses no change and repeats none. Known once
  // the loop has begun, even if there is no item. 0 for a scan that takes locks.
  Position version() const { return version_; }

 private:
  friend class Client;
  friend class Transaction;
  friend Iterator;

  // Gives the next page, or nothing after the last.
  using Fetch = std::function<Result<std::optional<Page>>()>;

  explicit Cursor(Fetch fetch) : fetch_(std::move(fetch)) {}
  std::optional<Result<Item>> Pull();

  Fetch fetch_;  // Empty once the scan has ended.
  Status failure_;
  std::vector<Item> items_;
  std::size_t next_ = 0;
  Position version_ = 0;
};

}  // namespace baton::client
