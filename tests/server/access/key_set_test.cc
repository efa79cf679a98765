#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "server/access/key_set.h"
#include "tests/support/seed.h"

namespace baton::server {
namespace {

TEST(KeySets, AgreeWithTheirPrefixesOnKeysAndRanges) {
  // The first two bytes are neighbours, and the last has no successor.
  const std::string alphabet = "ab\xff";
  std::vector<std::string> words = {""};
  for (std::size_t i = 0; words[i].size() < 2; ++i) {
    for (const char letter : alphabet) words.push_back(words[i] + letter);
  }
  // With these, every gap between two words has a key in it.
  std::vector<std::string> keys = words;
  for (const std::string& word : words) keys.insert(keys.end(), {word + "c", word + '\0'});

  std::mt19937_64 random(TestSeed());
  for (int round = 0; round < 100; ++round) {
    std::vector<std::string> prefixes(random() % 4);
    for (std::string& prefix : prefixes) prefix = words[random() % words.size()];
    const KeySet set(prefixes);
    const auto granted = [&](const std::string& key) {
      return std::ranges::any_of(prefixes,
                                 [&](const auto& prefix) { return key.starts_with(prefix); });
    };
    for (const std::string& key : keys) ASSERT_EQ(set.Contains(key), granted(key));
    for (const std::string& start : words) {
      for (const std::string& end : words) {
        const KeyRange range{start, end};
        const auto allowed = [&](const auto& key) { return !range.Contains(key) || granted(key); };
        ASSERT_EQ(set.Covers(range), std::ranges::all_of(keys, allowed));
      }
    }
  }
}

}  // namespace
}  // namespace baton::server
