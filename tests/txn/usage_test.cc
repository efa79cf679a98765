// tests/server/quota holds the estimate of memory to what the real server counts.

#include "txn/usage.h"

#include <fmt/core.h>

#include "tests/txn/engine_test.h"

namespace baton {
namespace {

class UsageByPrefix : public EngineTest {
 protected:
  Usage Measure(KeyRange range, std::uint32_t depth) const {
    return Must(db->Wait(MeasureUsage(db->database(), std::move(range), depth, {&db->loop()})));
  }
  std::string Table(KeyRange range = {}, std::uint32_t depth = 0) const {
    std::string table;
    for (const PrefixUsage& row : Measure(std::move(range), depth).prefixes) {
      table += fmt::format("[{}] {} {} ", row.prefix, row.keys, row.bytes);
    }
    return table;
  }
};

TEST_F(UsageByPrefix, SplitsAtSlashesAndByDefaultOneLevelBelowTheRange) {
  EXPECT_EQ(Table(), "");
  for (const char* const key : {"a", "o/1/x", "o/1/y", "o/2", "o/3/x/y", "t/", "z", "gone/1"}) {
    db->Put(key, "vv");
  }
  db->Delete("gone/1");
  EXPECT_EQ(Table(), "[] 2 6 [o/] 4 28 [t/] 1 4 ");
  EXPECT_EQ(Table({}, 2), "[] 2 6 [o/] 1 5 [o/1/] 2 14 [o/3/] 1 9 [t/] 1 4 ");
  EXPECT_EQ(Table(KeyRange::Prefix("o/")), "[o/] 1 5 [o/1/] 2 14 [o/3/] 1 9 ");
  EXPECT_EQ(Table(KeyRange::Prefix("o/"), 1), "[o/] 4 28 ");
  EXPECT_EQ(Table(KeyRange::Prefix("o")), "[o/] 4 28 ");
  EXPECT_EQ(Table({"o/1", "o/3"}), "[o/] 1 5 [o/1/] 2 14 ");
  EXPECT_EQ(Table({"o/3", ""}), "[] 1 3 [o/] 1 9 [t/] 1 4 ");
}

TEST_F(UsageByPrefix, CountsWhatItCannotList) {
  OneShot fill;
  for (int i = 0; i < 10'500; ++i) {
    fill.operations.push_back(Operation::Put(fmt::format("{:05}/a", i), ""));
    fill.operations.push_back(Operation::Put(fmt::format("{:05}/b", i), ""));
  }
  ASSERT_OK(db->Apply(fill));
  const Usage usage = Measure({}, 1);
  ASSERT_EQ(usage.prefixes.size(), 10'000U);
  EXPECT_EQ(usage.prefixes.back().keys, 2U);
  EXPECT_EQ(usage.unlisted.keys, 1000U);
  EXPECT_EQ(usage.unlisted.bytes, 7000U);
}

}  // namespace
}  // namespace baton
