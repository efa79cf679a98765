#include "storage/index/index.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <array>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/seed.h"
#include "tests/support/test_index.h"

namespace baton {
namespace {

// Few letters, the extreme bytes among them, so that keys share prefixes and tie on their heads.
rc::Gen<std::string> AwkwardBytes() {
  const auto piece = rc::gen::element<std::string>(std::string(1, '\0'), "\xff", "a", "b",
                                                   std::string(9, '\0'), "a long shared part");
  return rc::gen::map(rc::gen::resize(5, rc::gen::container<std::vector<std::string>>(piece)),
                      [](const std::vector<std::string>& pieces) {
                        std::string bytes;
                        for (const std::string& one : pieces) bytes += one;
                        return bytes;
                      });
}

// Each step inserts or removes a run of keys, so that nodes split and merge.
void AgreesWithASet() {
  TestIndex tree;
  std::set<std::string> model;
  for (int steps = *rc::gen::inRange(0, 40); steps > 0; --steps) {
    const std::string stem = *AwkwardBytes();
    const int run = *rc::gen::inRange(1, 256);
    if (*rc::gen::weightedElement<bool>({{2, true}, {1, false}})) {
      for (int i = 0; i < run; ++i) {
        const std::string key = stem + static_cast<char>(i);
        RC_ASSERT(tree.Insert(key)->key() == key);
        model.insert(key);
      }
    } else {
      auto next = model.lower_bound(stem);
      for (int i = 0; i < 2 * run && next != model.end(); ++i, next = model.erase(next)) {
        RC_ASSERT(tree.Remove(*next));
      }
    }

    const KeyRange range{*AwkwardBytes(), *AwkwardBytes()};
    std::vector<std::string> expected;
    std::ranges::copy_if(model, std::back_inserter(expected),
                         [&range](const std::string& key) { return range.Contains(key); });
    RC_ASSERT(tree.Scan(range, false) == expected);
    RC_ASSERT(tree.Scan(range, true) == expected);
    RC_ASSERT(tree.Contains(stem) == model.contains(stem));
  }
  for (const std::string& key : model) RC_ASSERT(tree.Contains(key));
}

TEST(Index, BehavesLikeASortedSet) {
  rc::detail::TestParams parameters;
  parameters.seed = TestSeed();
  parameters.maxSuccess = TestRounds(60);
  const auto result =
      rc::detail::checkProperty(rc::detail::toProperty(AgreesWithASet), {}, parameters);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << report.str();
}

// Each family of keys fills inner nodes of its own, whose stems then meet the keys of the others.
TEST(Index, FindsKeysAsTheStemsOfInnerNodesShrinkAndGrow) {
  constexpr int kFamilyKeys = 6000;
  std::array<std::string, 4> families = {"orders/eu/", "orders/eu/0000", "orders/us/", "\xff\xff"};
  std::mt19937_64 random(TestSeed());
  TestIndex tree;
  std::set<std::string> model;
  const auto check = [&] {
    ASSERT_EQ(tree.Scan({}, true), std::vector(model.begin(), model.end()));
    for (const std::string& key : model) ASSERT_TRUE(tree.Contains(key)) << key;
    for (const std::string& family : families) {
      for (std::size_t bytes = 1; bytes <= family.size(); ++bytes) {
        const std::string start = family.substr(0, bytes);
        const auto next = model.lower_bound(start);
        if (next == model.end()) continue;
        for (const bool reverse : {false, true}) {
          ASSERT_EQ(tree.Scan({start, KeyAfter(*next)}, reverse), std::vector{*next}) << start;
        }
      }
    }
  };
  for (const bool inserts : {true, false}) {
    std::ranges::shuffle(families, random);
    for (const std::string& family : families) {
      for (int i = 0; i < kFamilyKeys; ++i) {
        const std::string key = family + NumberedKey(i);
        if (inserts) {
          model.emplace(tree.Insert(key)->key());
        } else {
          ASSERT_EQ(tree.Remove(key), model.erase(key) == 1);
        }
      }
      ASSERT_NO_FATAL_FAILURE(check());
    }
  }
  EXPECT_EQ(tree.index.CountNodes(), 1U);
}

TEST(Index, TellsApartKeysThatDifferOnlyByZerosAtTheirEnds) {
  TestIndex tree;
  std::vector<std::string> keys;
  for (std::string key = "k"; key.size() <= 6; key += '\0') tree.Insert(keys.emplace_back(key));
  EXPECT_EQ(tree.Scan({}, false), keys);
  for (const std::string& key : keys) {
    EXPECT_EQ(tree.Scan(KeyRange::Only(key), false), std::vector{key});
  }
}

TEST(Index, QueueOfAscendingKeysLeavesNoNodesBehind) {
  constexpr int kBacklog = 20'000;  // Three levels.
  TestIndex tree;
  for (int i = 0; i < 3 * kBacklog; ++i) {
    tree.Insert(NumberedKey(i));
    ASSERT_EQ(tree.Remove(NumberedKey(i - kBacklog)), i >= kBacklog);
  }
  EXPECT_LT(tree.index.CountNodes(), kBacklog / 50U);
  for (int i = 2 * kBacklog; i < 3 * kBacklog; ++i) ASSERT_TRUE(tree.Remove(NumberedKey(i)));
  EXPECT_EQ(tree.index.CountNodes(), 1U);
}

TEST(Index, KeysThatStayAreSeenThroughEverySplitAndMerge) {
  constexpr int kKeys = 8000;
  constexpr int kStableEvery = 100;
  constexpr int kWriters = 3;
  const std::uint64_t seed = TestSeed();
  TestIndex tree;
  std::vector<std::string> stable;
  for (int i = 0; i < kKeys; i += kStableEvery) tree.Insert(stable.emplace_back(NumberedKey(i)));

  std::atomic<int> running = kWriters;
  std::vector<std::jthread> writers;
  writers.reserve(kWriters);
  for (int w = 0; w < kWriters; ++w) {
    writers.emplace_back([&, w] {
      std::vector<std::string> own;
      for (int i = w; i < kKeys; i += kWriters) {
        if (i % kStableEvery != 0) own.push_back(NumberedKey(i));
      }
      std::mt19937_64 random(seed + w);
      for (int round = 0; round < TestRounds(6); ++round) {
        std::ranges::shuffle(own, random);
        for (const std::string& key : own) tree.Insert(key);
        for (const std::string& key : own) EXPECT_TRUE(tree.Remove(key));
      }
      --running;
    });
  }
  const std::jthread collector([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::yield()) tree.reclaimer.Collect();
  });
  for (bool reverse = false; running > 0; reverse = !reverse) {
    const std::vector<std::string> seen = tree.Scan({}, reverse);
    ASSERT_EQ(std::ranges::adjacent_find(seen, std::greater_equal()), seen.end());
    ASSERT_TRUE(std::ranges::includes(seen, stable));
    for (const std::string& key : stable) ASSERT_TRUE(tree.Contains(key));
    // These come and go, so only the sanitizers can judge.
    for (std::size_t i = 0; i < seen.size(); i += kStableEvery) tree.Contains(seen[i]);
  }
  writers.clear();
  EXPECT_EQ(tree.Scan({}, false), stable);
}

TEST(Index, NodesStayWellFilledWhereverARunOfKeysBegins) {
  constexpr int kRun = 2000;
  for (int before = 0; before < 64; ++before) {
    for (const bool descending : {false, true}) {
      TestIndex tree;
      for (int i = 0; i < before; ++i) tree.Insert("a" + NumberedKey(i));
      for (int i = 0; i < kRun; ++i) tree.Insert("b" + NumberedKey(descending ? kRun - i : i));
      EXPECT_LT(tree.index.CountNodes(), kRun / (descending ? 24 : 48)) << "after " << before;
    }
  }
}

TEST(Index, KeyThatWasFoundIsNotSoughtAgainUntilAnotherThreadRemovesIt) {
  TestIndex tree;
  TestIndex other;
  for (int i = 0; i < 1000; ++i) tree.Insert(NumberedKey(i));
  const std::string key = NumberedKey(500);
  const EpochGuard guard;
  tree.index.Prefetch(std::array<std::string_view, 1>{key});
  const std::uint64_t descents = tree.descents();
  const Record* const first = tree.index.Find(key);
  EXPECT_EQ(first->key(), key);
  EXPECT_EQ(tree.descents(), descents);
  EXPECT_EQ(other.index.Find(key), nullptr);

  std::jthread([&] { tree.Remove(key); }).join();
  EXPECT_EQ(tree.index.Find(key), nullptr);
  const Record* const second = tree.Insert(key);
  EXPECT_NE(second, first);
  EXPECT_EQ(tree.index.Find(key), second);
}

TEST(Index, HintHoldsOnlyInItsOwnIndexAndUntilARecordIsRemoved) {
  TestIndex tree;
  const TestIndex other;
  const EpochGuard guard;
  Index::Hint hint{};
  EXPECT_EQ(tree.index.Find("k", hint), nullptr);
  const Record* const record = tree.Insert("k");
  EXPECT_EQ(tree.index.Find("k", hint), record);
  EXPECT_EQ(tree.index.Recall(hint), record);
  EXPECT_EQ(other.index.Recall(hint), nullptr);

  std::jthread([&] { tree.Remove("k"); }).join();
  EXPECT_EQ(tree.index.Recall(hint), nullptr);
  const Record* const second = tree.Insert("k");
  EXPECT_EQ(tree.index.Find("k", hint), second);
}

TEST(Index, LastLeafIsForgottenOnceItIsFreed) {
  TestIndex tree;
  tree.Insert("a");
  std::jthread([&] {
    for (int i = 0; i < 1000; ++i) tree.Insert(NumberedKey(i));
    for (int i = 0; i < 3; ++i) tree.reclaimer.Collect();
  }).join();
  const EpochGuard guard;
  EXPECT_NE(tree.index.Find(NumberedKey(999)), nullptr);
}

TEST(Index, FullBatchIsFoundAheadInATreeOfThreeLevels) {
  constexpr int kKeys = 20'000;
  TestIndex tree;
  for (int i = 0; i < kKeys; ++i) tree.Insert(NumberedKey(i));
  // No two of these share a slot of RecentFinds, where one would push the other out.
  std::vector<std::string> keys(Index::kPrefetchMax);
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = NumberedKey(i * kKeys / keys.size());

  const EpochGuard guard;
  tree.index.Prefetch(std::vector<std::string_view>(keys.begin(), keys.end()));
  const std::uint64_t before = tree.descents();
  for (const std::string& key : keys) EXPECT_EQ(tree.index.Find(key)->key(), key);
  EXPECT_EQ(tree.descents(), before);
}

TEST(Index, FindOrInsertDescendsOnceUnlessTheLeafIsReplaced) {
  const std::string key = NumberedKey(1000);
  // What another writer does between the search and the insert: nothing, a shift, splits, a tie.
  for (const int rivals : {0, 1, 500, 1001}) {
    TestIndex tree;
    const EpochGuard guard;
    std::vector<std::string> expected;
    std::uint64_t searched = 0;
    const Record* const record = tree.index.FindOrInsert(key, [&] {
      std::jthread([&] {
        for (int i = 0; i < rivals; ++i) tree.Insert(expected.emplace_back(NumberedKey(i)));
      }).join();
      searched = tree.descents();
      return Record::Make(KeySpace::kUser, key, Version::Make("ours"));
    });
    EXPECT_EQ(tree.descents() == searched, rivals <= 1);
    EXPECT_EQ(record->newest().value(), rivals == 1001 ? "" : "ours");
    if (rivals != 1001) expected.push_back(key);
    EXPECT_EQ(tree.Scan({}, false), expected);
  }
}

TEST(Index, FindOrInsertLeavesALeafThatIsMergedAway) {
  constexpr int kKeys = 200;
  TestIndex tree;
  for (int i = 0; i < kKeys; ++i) tree.Insert(NumberedKey(i));
  const EpochGuard guard;
  tree.index.FindOrInsert("z", [&] {
    for (int i = 0; i < kKeys; ++i) tree.Remove(NumberedKey(i));
    return Record::Make(KeySpace::kUser, "z", Version::Make(""));
  });
  EXPECT_EQ(tree.Scan({}, false), std::vector<std::string>{"z"});
}

}  // namespace
}  // namespace baton
