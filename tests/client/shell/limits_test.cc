// The shell against a server with limits of its own.

#include "base/units.h"
#include "tests/client/shell/shell_test.h"

namespace baton {
namespace {

class ShellOfLargeValues : public Shell {
 protected:
  ShellOfLargeValues() : Shell({"--max-value-size", "7MiB", "--max-key-size", "1KiB"}) {}
};

TEST_F(ShellOfLargeValues, FilesAreHeldToTheServersLimits) {
  const std::string largest(7 * kMiB, '\1');  // Six bytes each in JSON.
  EXPECT_EQ(Answer({"put", "b", "from", "file", WriteFile("value", largest)})["ok"], true);
  EXPECT_TRUE(Contains(Answer({"put", "b", "from", "file", "/dev/zero"})["message"], "of 7MiB"));

  Given({{"a", std::string(kMiB - 2, 'v')}});  // Nearly a batch, and too much for one request more.
  ASSERT_EQ(Answer({"export", PathOf("all.jsonl")})["count"], 2);
  ASSERT_OK(client_.Clear({}));
  EXPECT_EQ(Answer({"import", PathOf("all.jsonl")})["count"], 2);
  EXPECT_TRUE(ValueOf("b") == largest);

  const std::string rows = "key,value\nc,1\n" + std::string(kKiB + 1, 'k') + ",2\n";
  EXPECT_TRUE(Contains(Answer({"import", WriteFile("long.csv", rows)})["message"],
                       "line 3: the key of 1025 bytes exceeds the limit of 1KiB"));
  EXPECT_EQ(ValueOf("c"), kAbsent);
}

class ShellOfFullServer : public Shell {
 protected:
  ShellOfFullServer() : Shell({"--max-memory", "64MiB"}) {}
};

// Long keys, since deleting a key takes a copy of it.
TEST_F(ShellOfFullServer, BatchedClearMakesRoom) {
  std::uint64_t keys = 0;
  for (Status put; put.ok();) {
    OneShot some;
    for (int i = 0; i < 20; ++i) {
      some.operations.push_back(Operation::Put(Numbered(std::string(15'000, 'k'), keys + i), ""));
    }
    put = client_.Apply(std::move(some)).status();
    keys += put.ok() ? 20 : 0;
    ASSERT_TRUE(put.ok() || put.code() == Code::kOutOfMemory) << put.ToString();
  }
  const Json at_once = Answer({"clear", "all"});
  EXPECT_EQ(at_once["code"], "OUT_OF_MEMORY");
  EXPECT_TRUE(Contains(at_once.value("message", ""), "`batched`"));
  const Json batched = Answer({"clear", "all", "batched"});
  EXPECT_EQ(batched.value("count", std::uint64_t{0}), keys) << batched;
  EXPECT_EQ(Must(client_.Count({})).count, 0);
}

}  // namespace
}  // namespace baton
