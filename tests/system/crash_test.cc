// kill -9 under write load.

#include <atomic>
#include <random>
#include <thread>

#include "tests/support/seed.h"
#include "tests/system/system_test.h"

namespace baton {
namespace {

constexpr int kWriters = 8;

// Numbers its commits 1, 2, 3 and so on. Each writes its number to two counters, and leaves a key.
class Writer {
 public:
  explicit Writer(int id) : id_(id), prefix_(Numbered("writer/", id)) {}

  void WriteUntilTheServerDies(client::Client& client, std::atomic<int>& commits) {
    while (true) {
      const Result<Commit> commit = Write(client, acknowledged_ + 1);
      if (!commit.ok()) {
        in_doubt_ = commit.status().code() == Code::kOutcomeUnknown;
        EXPECT_TRUE(in_doubt_ || HasCode(commit, Code::kUnavailable)) << commit.status().ToString();
        return;
      }
      EXPECT_GT(commit->version, version_);  // Across restarts too.
      version_ = commit->version;
      ++acknowledged_;
      ++commits;
    }
  }

  // Checks what survived, and returns how many commits did.
  std::uint64_t Recover(client::Client& client) {
    const std::vector<Item> entries = Must(client.Scan({KeyRange::Prefix(prefix_ + "/entry/")}));
    const std::uint64_t survived = entries.size();
    EXPECT_GE(survived, acknowledged_) << "an acknowledged commit was lost";
    EXPECT_LE(survived, acknowledged_ + (in_doubt_ ? 1 : 0));
    for (std::uint64_t i = 0; i < survived; ++i) {
      if (entries[i].key == EntryKey(i + 1) && entries[i].value == EntryValue(i + 1)) continue;
      ADD_FAILURE() << "expected " << EntryKey(i + 1) << ", found " << entries[i].key;
      break;
    }
    const std::string count = survived == 0 ? kAbsent : std::to_string(survived);
    EXPECT_EQ(Shown(client.Get(prefix_ + "/put")), count);
    EXPECT_EQ(Shown(client.Get(prefix_ + "/added")), count);
    EXPECT_EQ(Must(client.Count(KeyRange::Prefix(prefix_ + "/moving/"))).count, survived ? 1 : 0);
    return acknowledged_ = survived;
  }

 private:
  std::string EntryKey(std::uint64_t number) const { return Numbered(prefix_ + "/entry/", number); }
  static std::string EntryValue(std::uint64_t number) {
    return std::string(200, '.') + std::to_string(number);
  }

  Result<Commit> Write(client::Client& client, std::uint64_t number) {
    const std::vector<Operation> writes = {
        Operation::Put(EntryKey(number), EntryValue(number)),
        Operation::Put(prefix_ + "/put", std::to_string(number)),
        Operation::Add(prefix_ + "/added", 1),
        Operation::Delete(Numbered(prefix_ + "/moving/", number - 1)),
        Operation::Put(Numbered(prefix_ + "/moving/", number), ""),
        Operation::Add("total", 1)};
    if (id_ % 2 == 0) {
      const Result<OneShotResult> result = client.Apply({.operations = writes});
      return result.ok() ? Result<Commit>(result->commit) : result.status();
    }
    client::Transaction transaction = client.Begin();
    for (const Operation& write : writes) {
      if (write.kind == Operation::Kind::kPut) transaction.Put(write.key, write.value);
      if (write.kind == Operation::Kind::kAdd) transaction.Add(write.key, write.delta);
      if (write.kind == Operation::Kind::kDelete) transaction.Delete(write.key);
    }
    return transaction.Commit();
  }

  int id_;
  std::string prefix_;
  std::uint64_t acknowledged_ = 0;
  Position version_ = 0;
  bool in_doubt_ = false;
};

class Crash : public SystemTest {
 protected:
  Crash()
      : SystemTest({"--wal-segment-size", "64KiB", "--checkpoint-after", "2MiB", "--watch-history",
                    "0"}) {}
};

TEST_F(Crash, TwentyKillsLoseNoAcknowledgedCommitAndSplitNone) {
  std::mt19937_64 random(TestSeed());
  std::vector<Writer> writers;
  writers.reserve(kWriters);
  for (int id = 0; id < kWriters; ++id) writers.emplace_back(id);

  int restarts_before_any_cut = 0;
  int restarts_after_a_cut = 0;
  for (int round = 0; round < TestRounds(20); ++round) {
    std::atomic<int> commits = 0;
    std::thread load([&] {
      InParallel(kWriters, [&](int id) { writers[id].WriteUntilTheServerDies(client_, commits); });
    });
    const int wanted = static_cast<int>(1 + random() % (round < 2 ? 20 : 400));
    EXPECT_TRUE(Eventually([&] { return commits >= wanted; }));
    if (round % 4 == 3) {
      EXPECT_TRUE(Eventually([this] { return Figure("log_segments_cut") > 0; }));
    }
    if (Figure("log_segments_cut") > 0) ++restarts_after_a_cut;
    server_.Kill();
    load.join();

    StartServer();
    // Nothing is cut until the tier holds it.
    if (Figure("tier_position") == 0) ++restarts_before_any_cut;
    std::uint64_t total = 0;
    for (Writer& writer : writers) total += writer.Recover(client_);
    EXPECT_EQ(ValueOf("total"), std::to_string(total));
    ASSERT_FALSE(HasFailure()) << "in round " << round << ":\n" << server_.log();
  }
  EXPECT_GT(restarts_before_any_cut, 0);
  EXPECT_GT(restarts_after_a_cut, 0);
}

}  // namespace
}  // namespace baton
