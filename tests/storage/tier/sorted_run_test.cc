#include "storage/tier/sorted_run.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <array>
#include <map>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "tests/support/seed.h"

namespace baton {
namespace {

using Keys = std::vector<std::string>;

Keys Describe(std::span<const SortedRun::Entry* const> sorted) {
  Keys rows;
  for (const SortedRun::Entry* entry : sorted) {
    for (; entry != nullptr; entry = entry->older) {
      const Row row = entry->row();
      rows.push_back(fmt::format("{} {} {} {}", row.key, row.commit,
                                 row.value ? std::ssize(*row.value) : -1, row.expires_at));
    }
  }
  return rows;
}

TEST(SortedRun, GivesKeysInOrderAndTheirVersionsNewestFirst) {
  SortedRun run(0);
  const std::string large(100'000, 'v');
  run.Add({KeySpace::kIdempotency, "a", "id", 1, 9});
  run.Add({KeySpace::kUser, "b", large, 2, 0});
  run.Add({KeySpace::kUser, "a", "", 3, 0});
  run.Add({KeySpace::kUser, "b", std::nullopt, 4, 0});
  EXPECT_EQ(Describe(run.Sort()), (Keys{"a 3 0 0", "b 4 -1 0", "b 2 100000 0", "a 1 2 9"}));
}

TEST(SortedRun, DropsWhatWasReplacedByTheHorizon) {
  SortedRun run(4);
  run.Add({KeySpace::kUser, "a", "short", 1, 0});
  run.Add({KeySpace::kUser, "b", "neighbour", 2, 0});
  run.Add({KeySpace::kUser, "a", "too long for the place of the first", 3, 7});
  run.Add({KeySpace::kUser, "a", "fits", 4, 0});
  run.Add({KeySpace::kUser, "a", std::nullopt, 5, 0});
  const auto sorted = run.Sort();
  EXPECT_EQ(Describe(sorted), (Keys{"a 5 -1 0", "a 4 4 0", "b 2 9 0"}));
  EXPECT_EQ(sorted.back()->row().value, "neighbour");
}

TEST(SortedRun, OverwritesTakeNoMoreMemory) {
  SortedRun run;
  run.Add({KeySpace::kUser, "hot", "1", 1, 0});
  const std::uint64_t once = run.footprint_bytes();
  for (Position commit = 2; commit <= 1000; ++commit) {
    run.Add({KeySpace::kUser, "hot", std::to_string(commit), commit, 0});
  }
  EXPECT_EQ(run.footprint_bytes(), once);
  EXPECT_EQ(run.Sort().at(0)->row().value, "1000");
}

TEST(SortedRun, OrdersKeysThatShareLongStartsAndEndInZeros) {
  const std::array<std::string, 7> pieces = {
      std::string(1, '\0'), std::string(6, '\0'), "\x01", "\xff", "a", "seven b",
      "a long shared part"};
  std::mt19937_64 random(TestSeed());
  for (int round = 0; round < TestRounds(3); ++round) {
    SortedRun run;
    std::map<std::string, Position> newest;
    for (Position commit = 1; commit <= 5000; ++commit) {
      std::string key;
      for (auto left = 1 + random() % 6; left > 0; --left) key += pieces[random() % pieces.size()];
      const KeySpace space = random() % 8 == 0 ? KeySpace::kIdempotency : KeySpace::kUser;
      run.Add({space, key, "v", commit, 0});
      newest[static_cast<char>(space) + key] = commit;
    }
    std::vector<std::pair<const std::string, Position>> sorted;
    for (const SortedRun::Entry* const entry : run.Sort()) {
      sorted.emplace_back(entry->spaced_key(), entry->commit);
    }
    ASSERT_EQ(sorted, std::vector(newest.begin(), newest.end()));
  }
}

}  // namespace
}  // namespace baton
