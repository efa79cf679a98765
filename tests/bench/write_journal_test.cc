#include "bench/workloads/write_journal.h"

#include <gtest/gtest.h>

#include <chrono>
#include <string>

namespace baton::bench {
namespace {

Instant AtSecond(int second) { return Instant(std::chrono::seconds(second)); }

// For a read of `row` as it was at `second`.
std::string VerdictOn(const WriteJournal& journal, std::uint32_t row, const Entry& entry,
                      int second) {
  const Result<bool> replaced = journal.Judge(row, entry, AtSecond(second), AtSecond(second));
  if (replaced.ok()) return *replaced ? "replaced" : "newest";
  const std::string message(replaced.status().message());
  return message.substr(message.find(", ") + 2);
}

TEST(WriteJournal, AcceptsOnlyWhatTheKeyHeldAtTheTime) {
  WriteJournal journal(Table('p', 2));
  for (int i = 0; i < 4; ++i) {  // Sent at 10, 20, 30 and 40, as versions 100 to 103.
    journal.Acknowledge(journal.Begin(AtSecond(10 + 10 * i)), 100 + i, AtSecond(12 + 10 * i));
  }
  const Entry loaded{FillerValue(), 50};
  const Entry first{WriteJournal::ValueOf(0), 100};
  const Entry second{WriteJournal::ValueOf(2), 102};
  EXPECT_EQ(VerdictOn(journal, 0, loaded, 11), "replaced");
  EXPECT_EQ(VerdictOn(journal, 0, first, 31), "replaced");
  EXPECT_EQ(VerdictOn(journal, 0, second, 31), "newest");

  EXPECT_EQ(VerdictOn(journal, 0, second, 29), "which is later than the time asked for");
  EXPECT_EQ(VerdictOn(journal, 0, loaded, 13), "which had been replaced by the time asked for");
  EXPECT_EQ(VerdictOn(journal, 0, first, 33), "which had been replaced by the time asked for");
  EXPECT_EQ(VerdictOn(journal, 0, {first.value, 102}, 20), "with the value of another version");
  for (const std::string& value : {first.value, WriteJournal::ValueOf(5), std::string("1")}) {
    EXPECT_EQ(VerdictOn(journal, 1, {value, 101}, 25), "with a value that no writer put there");
  }
}

TEST(WriteJournal, WritesInFlightTogetherMayCommitInEitherOrder) {
  WriteJournal journal(Table('p', 1));
  const std::uint64_t early = journal.Begin(AtSecond(1));
  const std::uint64_t late = journal.Begin(AtSecond(2));
  journal.Acknowledge(late, 100, AtSecond(3));
  journal.Acknowledge(early, 101, AtSecond(4));
  EXPECT_EQ(VerdictOn(journal, 0, {WriteJournal::ValueOf(early), 101}, 9), "newest");
}

}  // namespace
}  // namespace baton::bench
