#pragma once

#include <cstdint>
#include <string_view>

#include "base/recycler.h"
#include "baton/types.h"
#include "txn/common/entry_view.h"
#include "txn/common/limits.h"
#include "txn/read/row_sink.h"

namespace baton {

// Gathers a scan's rows until its limit or the page's is reached: in the sink if there is one, and
// otherwise as the page's items.
//
// Threads: one at a time.
class PageBuilder {
 public:
  PageBuilder(const ScanOptions& options, const Limits& limits, RowSink* sink = nullptr)
      : options_(options), bytes_max_(limits.page_bytes), sink_(sink) {}

  bool empty() const { return rows_ == 0; }

  // Returns whether there is room for another.
  bool Add(std::string_view key, const EntryView& entry) {
    if (options_.keys_only && !entry.value.empty()) {
      return Add(key, {{}, entry.version, entry.expires_at, entry.metadata});
    }
    sink_ != nullptr ? sink_->Add(key, entry) : AddItem(key, entry);
    bytes_ += kReplyItemOverheadBytes + key.size() + entry.value.size();
    const bool at_limit = ++rows_ == options_.limit;
    page.more = !at_limit && bytes_ >= bytes_max_;
    if (!at_limit && !page.more) return true;
    last_key_ = key;
    if (page.more && sink_ != nullptr) {
      sink_->rows = rows_;
      sink_->last_key = key;
    }
    return false;
  }

  // Narrows the range that was asked for to what has been read: that through the last row, if the
  // page is full.
  KeyRange Covered(KeyRange range) const {
    if (!last_key_.empty()) range.RestartAt(last_key_, !options_.reverse);
    return range;
  }

  Page page;

 private:
  static constexpr std::size_t kItemsAtFirst = 32;

  void AddItem(std::string_view key, const EntryView& entry) {
    if (empty()) page.items.reserve(options_.limit == 1 ? 1 : kItemsAtFirst);
    page.items.push_back(ItemOf(key, entry));
  }

  const ScanOptions& options_;
  std::uint64_t bytes_max_;
  RowSink* sink_;
  std::uint64_t rows_ = 0;
  std::uint64_t bytes_ = 0;
  RecycledString last_key_;  // Once it is full.
};

}  // namespace baton
