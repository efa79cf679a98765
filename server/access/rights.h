#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "baton/key_range.h"

namespace baton::server {

// The keys that start with any of some prefixes.
class KeySet {
 public:
  KeySet() = default;
  explicit KeySet(std::vector<std::string> prefixes);

  bool empty() const { return ranges_.empty(); }
  bool has_all() const { return !empty() && ranges_.front() == KeyRange(); }
  bool Contains(std::string_view key) const { return RangeWith(key) != nullptr; }
  bool Covers(const KeyRange& range) const;

  bool operator==(const KeySet&) const = default;

 private:
  const KeyRange* RangeWith(std::string_view key) const;

  std::vector<KeyRange> ranges_;  // Sorted, and neither overlapping nor adjacent.
};

// Who is calling, and what they may do.
//
// Invariant: `read` has all of `write` and `admin`. Sums, failed conditions and listings all tell
//            what a key holds or that it exists, so a right without reading would not keep secrets.
struct Principal {
  // Of a server without tokens: no name, and every right.
  static const Principal& Anyone();

  std::string name;
  KeySet read;
  KeySet write;
  KeySet admin;

  bool operator==(const Principal&) const = default;
};

}  // namespace baton::server
