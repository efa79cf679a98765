#include <gtest/gtest.h>

#include <chrono>
#include <latch>
#include <limits>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/background_thread.h"
#include "base/checksum.h"
#include "base/coding.h"
#include "base/counters.h"
#include "base/file_system.h"
#include "base/key_order.h"
#include "base/quote.h"
#include "base/run_loop.h"
#include "base/spin_mutex.h"
#include "base/units.h"
#include "baton/key_range.h"
#include "tests/support/assertions.h"
#include "tests/support/temp_dir.h"

namespace baton {
namespace {

TEST(KeyRange, PrefixEndsAfterItsLastKey) {
  EXPECT_EQ(KeyRange::Prefix("ab"), (KeyRange{"ab", "ac"}));
  EXPECT_EQ(KeyRange::Prefix("a\xff"), (KeyRange{"a\xff", "b"}));
  EXPECT_EQ(KeyRange::Prefix("\xff\xff"), (KeyRange{"\xff\xff", ""}));
  EXPECT_EQ(KeyRange::Prefix(""), KeyRange());
}

TEST(KeyRange, IntersectionTreatsAnEmptyEndAsOpen) {
  EXPECT_EQ((KeyRange{"a", ""}.Intersect({"b", "d"})), (KeyRange{"b", "d"}));
  EXPECT_EQ((KeyRange{"b", "d"}.Intersect({"a", ""})), (KeyRange{"b", "d"}));
  EXPECT_TRUE((KeyRange{"a", "b"}.Intersect({"c", "d"})).empty());
}

TEST(KeyOrder, IsThatOfUnsignedBytesWhereverKeysDiffer) {
  std::vector<std::string> keys;
  for (std::size_t size = 0; size <= 35; ++size) {
    keys.emplace_back(size, 'm');
    for (std::size_t at = 0; at < size; ++at) {
      for (const char odd : {'\0', '\xff'}) keys.emplace_back(size, 'm')[at] = odd;
    }
  }
  for (const std::string& a : keys) {
    for (const std::string& b : keys) {
      if ((CompareKeys(a, b) <=> 0) == (a <=> b) && SameKey(a, b) == (a == b)) continue;
      FAIL() << Quote(a) << " and " << Quote(b);
    }
  }
}

TEST(Status, FailureLastsUntilItsLastCopyOnAnyThreadEnds) {
  Status last;
  {
    std::vector<std::jthread> threads(4);
    const Status failure(Code::kConflict, std::string(100, 'x'));
    for (std::jthread& thread : threads) {
      thread = std::jthread([failure] {
        for (const Status& copy : std::vector<Status>(1000, failure)) {
          EXPECT_EQ(copy.message().size(), 100U);
        }
      });
    }
    last = failure;
  }
  EXPECT_EQ(last.ToString(), "CONFLICT: " + std::string(100, 'x'));
  last = {};
  EXPECT_TRUE(last.ok());
}

TEST(SpinMutex, HasOneHolderEvenWhenThatLosesItsCore) {
  SpinMutex mutex;
  int count = 0;
  {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int i = 0; i < 5000; ++i) {
          const std::scoped_lock lock(mutex);
          const int before = count;
          if (i % 1000 == 0) std::this_thread::yield();
          count = before + 1;
        }
      });
    }
  }
  EXPECT_EQ(count, 8 * 5000);
}

TEST(Quote, GivesOneLineOfSafeText) {
  EXPECT_EQ(Quote("a\"b\\\n\t\x1b[2J"), R"("a\"b\\\n\t\x1b[2J")");
  EXPECT_EQ(Quote("gr\xc3\xbc\xc3\x9f"), "\"gr\xc3\xbc\xc3\x9f\"");
  EXPECT_EQ(Quote("\xff\xc3"), R"("\xff\xc3")");
  EXPECT_EQ(Quote("\xe2\x80\xa8"), R"("\xe2\x80\xa8")");  // A line separator.
  EXPECT_EQ(QuoteBriefly(std::string(100, 'k')), Quote(std::string(64, 'k')) + "... (100 bytes)");
}

TEST(Quote, KnowsWhatIsNotUtf8) {
  EXPECT_TRUE(IsUtf8("\xf0\x9f\x8e\xbc"));
  for (const char* bad : {"\x80", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82"}) {
    EXPECT_FALSE(IsUtf8(bad)) << Quote(bad);
  }
}

TEST(Units, ReadWhatUsersWrite) {
  EXPECT_EQ(Must(ParseSize("256MiB")), 256 * kMiB);
  EXPECT_EQ(Must(ParseSize("4096")), 4096U);
  EXPECT_EQ(FormatSize(2 * kMiB), "2MiB");
  EXPECT_EQ(Must(ParseDuration("200ms")), std::chrono::milliseconds(200));
  EXPECT_EQ(FormatDuration(std::chrono::seconds(90)), "90s");
  EXPECT_EQ(Must(ParseInteger("-9223372036854775808")), std::numeric_limits<std::int64_t>::min());
  EXPECT_EQ(Must(ParseInteger("+7")), 7);
}

TEST(Units, RefuseTheRest) {
  EXPECT_ERROR(ParseSize("12MB"), Code::kInvalidArgument, "256MiB");
  EXPECT_ERROR(ParseSize("99999999999TiB"), Code::kOutOfRange);
  EXPECT_ERROR(ParseDuration("10"), Code::kInvalidArgument);
  EXPECT_ERROR(ParseDuration("99999d"), Code::kOutOfRange);
  EXPECT_ERROR(ParseInteger("9223372036854775808"), Code::kOutOfRange);
  for (const char* bad : {"", " 1", "1 ", "+-1", "1.0", "0x1"}) {
    EXPECT_ERROR(ParseInteger(bad), Code::kNotANumber) << bad;
  }
}

TEST(Decoder, SurvivesEveryTruncation) {
  std::string bytes;
  PutVarint(bytes, std::numeric_limits<std::uint64_t>::max());
  PutString(bytes, "text");
  PutFixed<std::uint32_t>(bytes, 7);
  for (std::size_t length = 0; length <= bytes.size(); ++length) {
    Decoder decoder(std::string_view(bytes).substr(0, length));
    const bool intact = decoder.Varint() == std::numeric_limits<std::uint64_t>::max() &&
                        decoder.String() == "text" && decoder.Fixed<std::uint32_t>() == 7;
    EXPECT_EQ(intact && decoder.ok(), length == bytes.size());
  }
}

TEST(Checksum, IsXxh3) { EXPECT_EQ(Checksum(""), 0x2d06800538d394c2U); }

Task<int> CountHops(Executor& there, Executor& back, int hops) {
  int arrived = 0;
  for (int i = 0; i < hops; ++i) {
    Executor& next = i % 2 == 0 ? there : back;
    co_await next.Enter();
    arrived += next.IsCurrent() ? 1 : 0;
  }
  co_return arrived;
}

Task<int> SumHops(Executor& there, Executor& back, int tasks) {
  int total = 0;
  for (int i = 0; i < tasks; ++i) total += co_await CountHops(there, back, i % 3);
  co_return total;
}

TEST(Task, GivesItsResultWhicheverThreadFinishesFirst) {
  RunLoop loop;
  BackgroundThread other("other");
  EXPECT_EQ(loop.Wait(SumHops(other, loop, 3000)), 3000);
}

TEST(Task, ThenWaitsOnlyIfItMust) {
  RunLoop loop;
  const auto twice = [](int number) { return 2 * number; };
  Task<int> at_once = Then(Task<int>(4), twice);
  EXPECT_TRUE(at_once.done());
  EXPECT_EQ(loop.Wait(std::move(at_once)), 8);

  BackgroundThread other("other");
  Task<int> later = Then(CountHops(other, loop, 2), twice);
  EXPECT_FALSE(later.done());
  EXPECT_EQ(loop.Wait(std::move(later)), 4);
}

TEST(Counters, LoseNothingWhenThreadsShareShards) {
  enum class Name : std::uint8_t { kOnly, kCount };
  constexpr int kThreads = 2 * PerThread<std::string>::kShards + 1;
  constexpr int kAdds = 2000;
  Counters<Name> counters;
  std::latch all_numbered(kThreads);
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      ThreadIndex();
      all_numbered.arrive_and_wait();
      for (int i = 0; i < kAdds; ++i) counters.Add(Name::kOnly);
    });
  }
  threads.clear();
  EXPECT_EQ(counters[Name::kOnly], kThreads * kAdds);
}

TEST(PosixFiles, SecondLockIsRefusedUntilTheFirstEnds) {
  const TempDir directory;
  FileSystem& files = FileSystem::Posix();
  using enum FileSystem::IfMissing;
  const Path file = directory.path() / "file";
  EXPECT_ERROR(files.Lock(file, kFail), Code::kIoError, "No such file");
  ASSERT_OK(files.Lock(file, kCreate));
  for (const Path& path : {directory.path(), file}) {
    auto lock = Must(files.Lock(path, kFail));
    EXPECT_ERROR(files.Lock(path, kFail), Code::kUnavailable, "in use");
    lock.reset();
    EXPECT_OK(files.Lock(path, kFail));
  }
}

TEST(PosixFiles, FailuresNameThePathAndTheCause) {
  const TempDir directory;
  FileSystem& files = FileSystem::Posix();
  ASSERT_OK(files.CreateDirectory(directory.path() / "a/b/"));
  EXPECT_ERROR(files.Read(directory.path() / "a/b/c"), Code::kIoError, "a/b/c\": No such file");
}

}  // namespace
}  // namespace baton
