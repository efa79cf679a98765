#include "storage/key_batch.h"

#include <algorithm>

#include "base/coding.h"

namespace baton {

void KeyBatch::Add(Space space, std::string_view key) {
  PutVarint(buffer_, 1 + key.size());
  buffer_.push_back(static_cast<char>(space));
  buffer_.append(key);
}

std::vector<SpacedKey> KeyBatch::Sorted() const {
  std::vector<SpacedKey> keys;
  for (Decoder decoder(buffer_); !decoder.done();) keys.emplace_back(decoder.String());
  // A merge sort, which gains from the ascending runs that loads and queues leave.
  std::ranges::stable_sort(keys);
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  return keys;
}

}  // namespace baton
