// baton-stress against a real server: it passes a sound run, and fails each kind of unsound one.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <list>
#include <string>

#include "base/units.h"
#include "tests/cluster/bank.h"
#include "tests/cluster/verdict.h"
#include "tests/support/seed.h"
#include "tests/system/system_test.h"

namespace baton::stress {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

class Stress : public SystemTest {
 protected:
  Strings Command(Strings words) const {
    words.insert(words.begin(), {ProgramPath("baton-stress"), "--address", server_.address(),
                                 "--seed", std::to_string(seed_), "--seconds", "600"});
    return words;
  }

  void StartWorkloads(int count, const Strings& flags = {}) {
    Strings command = Command({"work", journals_.path(), "--rate", "500", "--hang-up", "10"});
    command.insert(command.end(), flags.begin(), flags.end());
    for (int i = 0; i < count; ++i) workloads_.emplace_back(command);
  }

  std::int64_t Transfers(const std::string& owner) {
    const std::string stored = ValueOf(TransfersKey(owner));
    return stored == kAbsent ? 0 : Must(ParseInteger(stored));
  }

  bool AnyHasEnded() {
    return std::ranges::any_of(workloads_, [](Process& one) { return one.Poll().has_value(); });
  }

  void AwaitProgress() {
    for (std::size_t number = 1; number <= workloads_.size(); ++number) {
      const std::string owner = std::to_string(number);
      const std::int64_t wanted = Transfers(owner) + 30;
      ASSERT_TRUE(Eventually([&] { return Transfers(owner) >= wanted || AnyHasEnded(); }));
    }
    for (Process& workload : workloads_) ASSERT_FALSE(workload.Poll()) << workload.err();
  }

  void StopWorkloads() {
    for (Process& workload : workloads_) workload.Signal(SIGTERM);
    for (Process& workload : workloads_) EXPECT_EQ(workload.Wait(), 0) << workload.err();
  }

  Verdict Judged() { return Must(Judge(Must(ReadJournals(journals_.path())), client_, false)); }

  const std::uint64_t seed_ = TestSeed();
  TempDir journals_;
  std::list<Process> workloads_;
};

TEST_F(Stress, PassesARunWithKillsAndHangUps) {
  StartWorkloads(2);
  for (int kills = 0; kills < TestRounds(2); ++kills) {
    ASSERT_NO_FATAL_FAILURE(AwaitProgress());
    server_.Kill();
    StartServer();
  }
  AwaitProgress();
  StopWorkloads();

  Process check(Command({"check", journals_.path(), "--crashes"}));
  EXPECT_EQ(check.Wait(), 0) << check.out() << check.err();
  const Ending totals = Judged().totals;
  EXPECT_GT(totals.doubts_committed + totals.doubts_not_committed, 0);
}

TEST_F(Stress, FindsWhatChangesAfterASoundRun) {
  StartWorkloads(1);
  AwaitProgress();
  StopWorkloads();
  ASSERT_THAT(Judged().problems, IsEmpty());

  ASSERT_OK(client_.Add(TransfersKey("1"), -1));
  EXPECT_THAT(Judged().problems, Contains(HasSubstr("transfers, but the server has")));
  ASSERT_OK(client_.Add(AccountKey(7), 1));
  EXPECT_THAT(Judged().problems, Contains(HasSubstr("the bank holds 200001")));
  const std::string key = Must(ReadJournals(journals_.path())).at(0).rounds.begin()->first + "000";
  ASSERT_OK(ValueOf(key) == kAbsent ? client_.Put(key, "1") : client_.Delete(key));
  EXPECT_THAT(Judged().problems, Contains(HasSubstr("the final scan")));

  const std::filesystem::path journal = journals_.path() / "1.jsonl";
  std::filesystem::resize_file(journal, std::filesystem::file_size(journal) - 5);
  EXPECT_THAT(Judged().problems, Contains("workload 1 has not finished its journal"));
  EXPECT_EQ(Process(Command({"check", journals_.path()})).Wait(), 1);
}

TEST_F(Stress, ReadCommittedFails) {
  StartWorkloads(1, {"--read-committed", "--workers", "8"});
  EXPECT_EQ(workloads_.front().Wait(), 1);
  EXPECT_THAT(Judged().problems, Contains(HasSubstr("failed with CORRUPTION")));
}

TEST_F(Stress, AKilledCrowdLeavesNothingOpen) {
  Process crowd(Command({"crowd", "--connections", "20", "--rate", "1000"}));
  ASSERT_TRUE(Eventually([&] {
    return Transfers("crowd") > 10 && Figure("expired_keys") > 0 && Figure("watchers") >= 2;
  })) << crowd.err();
  crowd.Signal(SIGKILL);
  EXPECT_EQ(crowd.Wait(), -SIGKILL) << crowd.err();
  EXPECT_TRUE(Eventually(
      [&] { return Figure("watchers") == 0 && Must(client_.admin().Transactions()).total == 0; }));
  EXPECT_OK(AuditBank(client_));
}

// What levels.awk finds wrong in a soak whose disk use grows by so much with each sample.
std::string LevelProblems(int disk_growth, int connections) {
  const std::string program = BATON_TESTS_DIR "/cluster/levels.awk";
  Process awk({"/usr/bin/awk", "-v", "connections=2000", "-f", program});
  awk.Write("seconds resident_kib descriptors disk_kib connections\n");
  for (int i = 0; i < 30; ++i) {
    const int filling_up = 100 * std::min(i, 9);
    const int sawing = 1000 + 100 * (i % 5) + disk_growth * i;
    awk.Write(fmt::format("{} {} 2050 {} {}\n", i, filling_up, sawing, connections));
  }
  awk.CloseInput();
  const int exit_code = awk.Wait();
  const std::string out = awk.out();
  std::string problems = out.substr(std::min(out.find("PROBLEM"), out.size()));
  EXPECT_EQ(exit_code, problems.empty() ? 0 : 1) << awk.err();
  return problems;
}

TEST(Soak, AllowsFillingUpButNotGrowth) {
  EXPECT_EQ(LevelProblems(0, 2000), "");
  EXPECT_EQ(LevelProblems(10, 2000), "PROBLEM: disk_kib is still growing\n");
  EXPECT_EQ(LevelProblems(0, 1999), "PROBLEM: the server had too few connections\n");
}

}  // namespace
}  // namespace baton::stress
