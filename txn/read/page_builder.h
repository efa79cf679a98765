#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "baton/types.h"
#include "txn/common/entry_view.h"
#include "txn/common/limits.h"

namespace baton {

// Gathers a scan's items until its limit or the page's is reached.
class PageBuilder {
 public:
  PageBuilder(const ScanOptions& options, const Limits& limits)
      : options_(options), bytes_max_(limits.page_bytes) {}

  // Returns whether there is room for another.
  bool Add(std::string_view key, const EntryView& entry) {
    const std::string_view value = options_.keys_only ? std::string_view() : entry.value;
    if (page.items.empty()) page.items.reserve(options_.limit == 1 ? 1 : kItemsAtFirst);
    page.items.push_back({std::string(key), std::string(value), entry.version, {entry.expires_at}});
    bytes_ += kReplyItemOverheadBytes + key.size() + value.size();
    const bool at_limit = page.items.size() == options_.limit;
    page.more = !at_limit && bytes_ >= bytes_max_;
    full_ = at_limit || page.more;
    return !full_;
  }

  // What the scan has read: all that it was asked for, or that through the last item.
  KeyRange Covered() const {
    if (!full_) return options_.range;
    const std::string& last = page.items.back().key;
    if (options_.reverse) return {last, options_.range.end};
    return {options_.range.start, KeyAfter(last)};
  }

  Page page;

 private:
  static constexpr std::size_t kItemsAtFirst = 32;

  const ScanOptions& options_;
  std::uint64_t bytes_max_;
  std::uint64_t bytes_ = 0;
  bool full_ = false;
};

}  // namespace baton
