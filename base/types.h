#pragma once

// The vocabulary that the engine and the client library share.

#include <cstdint>
#include <string>
#include <vector>

#include "base/key_range.h"

namespace baton {

// A byte offset in the endless log. A commit's position is where its record ends, and clients see
// it as the version of the keys written. Positions only grow, across restarts too.
using Position = std::uint64_t;

// What a key holds.
struct Entry {
  std::string value;
  Position version = 0;  // 0 for a transaction's own uncommitted write.

  bool operator==(const Entry&) const = default;
};

struct Item {
  std::string key;
  std::string value;
  Position version = 0;

  bool operator==(const Item&) const = default;
};

// The result of an `add` that is its own transaction.
struct Sum {
  std::int64_t value = 0;
  Position version = 0;
};

struct ScanOptions {
  KeyRange range;
  std::uint64_t limit = 0;  // 0 for none.
  bool reverse = false;
  bool keys_only = false;
};

// Part of a scan's result, bounded by bytes.
struct Page {
  std::vector<Item> items;
  bool more = false;  // Cut short by its size, so never empty: resume after the last item.
};

enum class Isolation : std::uint8_t { kSerializable, kSnapshot, kReadCommitted };

struct TransactionOptions {
  Isolation isolation = Isolation::kSerializable;
  bool read_only = false;
  // With `read_only`: wait one sync at the first read, and then never fail for a conflict.
  bool deferrable = false;
};

}  // namespace baton
