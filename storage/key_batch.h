#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "storage/record.h"

namespace baton {

// A key with its space in front, which is how the tier stores and orders keys.
class SpacedKey {
 public:
  explicit SpacedKey(std::string_view bytes) : bytes_(bytes) {}

  Space space() const { return static_cast<Space>(bytes_.front()); }
  std::string_view key() const { return bytes_.substr(1); }
  std::string_view bytes() const { return bytes_; }

  auto operator<=>(const SpacedKey&) const = default;

 private:
  std::string_view bytes_;
};

// Copies of many keys, in one buffer.
class KeyBatch {
 public:
  void Add(Space space, std::string_view key);
  void Add(const KeyBatch& other) { buffer_ += other.buffer_; }

  // Each key once. Valid while the batch is unchanged.
  std::vector<SpacedKey> Sorted() const;

 private:
  std::string buffer_;
};

}  // namespace baton
