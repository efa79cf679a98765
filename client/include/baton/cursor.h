#pragma once

#include <cstddef>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "baton/input_iterator.h"
#include "baton/status.h"
#include "baton/types.h"

namespace baton::client {

// Elements that are fetched a page at a time, as a loop asks for them.
//
// Threads:  one at a time, and not in a callback.
// Lifetime: ends before its Client. Dropping it ends the call.
template <typename T>
class BasicCursor {
 public:
  using Iterator = InputIterator<BasicCursor, T>;

  BasicCursor(BasicCursor&&) noexcept = default;
  BasicCursor& operator=(BasicCursor&&) noexcept = default;

  Iterator begin() { return Iterator(*this); }
  std::default_sentinel_t end() const { return {}; }

 protected:
  // Gives the next page, which may be empty, or nothing after the last.
  using Fetch = std::function<Result<std::optional<std::vector<T>>>()>;

  explicit BasicCursor(Fetch fetch) : fetch_(std::move(fetch)) {}

 private:
  friend class Client;
  friend Iterator;

  std::optional<Result<T>> Pull() {
    while (next_ == page_.size()) {
      if (!failure_.ok()) return failure_;
      if (!fetch_) return std::nullopt;
      page_.clear();
      next_ = 0;
      Result<std::optional<std::vector<T>>> page = fetch_();
      if (page.ok() && *page) {
        page_ = **std::move(page);
      } else {
        failure_ = page.status();
        fetch_ = nullptr;
      }
    }
    return std::move(page_[next_++]);
  }

  Fetch fetch_;  // Empty once the call has ended.
  Status failure_;
  std::vector<T> page_;
  std::size_t next_ = 0;
};

// The items of a scan. From `Iterate`.
//
//   for (Result<Item>& item : db.Iterate({.range = KeyRange::Prefix("order/")})) {
//     if (!item.ok()) return item.status();
//   }
class Cursor : public BasicCursor<Item> {
 public:
  // What the items were read at: a watch `after` it misses no change and repeats none. Known once
  // the loop has begun, even if there is no item. 0 for a scan that takes locks.
  Position version() const { return version_ ? *version_ : 0; }

 private:
  friend class Client;
  friend class Transaction;

  using FetchPage = std::function<Result<std::optional<Page>>()>;

  explicit Cursor(FetchPage fetch,
                  std::shared_ptr<Position> version = std::make_shared<Position>());

  std::shared_ptr<const Position> version_;  // Set by the first fetch.
};

// Past changes. From Client::History.
using HistoryCursor = BasicCursor<KeyEvent>;

}  // namespace baton::client
