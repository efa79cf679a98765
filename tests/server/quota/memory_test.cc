// The memory limit, as the kernel sees it. tests/txn/memory_test.cc has the engine's rules.

#include <gmock/gmock.h>

#include "base/units.h"
#include "tests/cluster/pressure.h"
#include "tests/server/server_fixture.h"
#include "tests/support/seed.h"

namespace baton {
namespace {

class MemoryLimit : public ServerTest {
 protected:
  static constexpr std::uint64_t kLimit = 128 * kMiB;
  // A sanitized server is slow, and its resident memory says nothing.
  static constexpr std::size_t kSmall = kSanitized ? 16 * kKiB : 100;

  MemoryLimit() {
    Start("max-memory = 128MiB\ncheckpoint-after = 32MiB\n");
    db_ = Connect();
  }

  ~MemoryLimit() override { ExpectResidentWithin(limit_); }

  static std::size_t BatchOf(std::size_t value_bytes) { return 32 * kKiB / value_bytes + 1; }

  // Puts values under each prefix in turn until that has failed for a while. Gives their bytes.
  std::uint64_t Fill(const Strings& prefixes, std::size_t value_bytes) {
    std::uint64_t bytes = 0;
    for (int refusals = 0; refusals < 10;) {
      OneShot batch;
      for (std::size_t i = 0; i < BatchOf(value_bytes); ++i, ++keys_) {
        batch.operations.push_back(Operation::Put(
            Numbered(prefixes[keys_ % prefixes.size()], keys_), std::string(value_bytes, 'v')));
      }
      const Status status = db_->Apply(batch).status();
      if (status.ok()) {
        bytes += BatchOf(value_bytes) * value_bytes;
        continue;
      }
      EXPECT_ERROR(status, Code::kOutOfMemory, "limit of " + std::to_string(limit_ / kMiB) + "MiB");
      ++refusals;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    return bytes;
  }

  void Empty(const std::string& prefix) {
    while (true) {
      client::Transaction some = db_->Begin();
      const auto items =
          Must(some.Scan({.range = KeyRange::Prefix(prefix), .limit = 2000, .keys_only = true}));
      if (items.empty()) return;
      for (const Item& item : items) some.Delete(item.key);
      ASSERT_OK(some.Commit());
    }
  }

  // Before and after a kill.
  void ExpectNoRefusal(stress::Pressure pressure, std::chrono::seconds duration) {
    if (kSanitized) GTEST_SKIP() << "this is about the real allocator";
    const std::uint64_t seed = TestSeed();
    ASSERT_OK(stress::Press(*db_, pressure, seed, duration));
    ExpectResidentWithin(kLimit);
    const double keys = Metric("baton_keys");
    server_->Kill();
    server_->Start();
    db_ = Connect();
    EXPECT_EQ(Metric("baton_keys"), keys);
    EXPECT_OK(stress::Press(*db_, pressure, seed + 1, {}));
  }

  bool WritesResume() {
    return Eventually([this] { return db_->Put("probe", std::string(kMiB, 'v')).ok(); });
  }

  std::unique_ptr<client::Client> db_;
  std::uint64_t limit_ = kLimit;
  std::uint64_t keys_ = 0;
};

TEST_F(MemoryLimit, ReadsAndDeletesGoOnAndThenWritesResume) {
  EXPECT_GT(Fill({"k/"}, kSmall), kLimit / 8);
  EXPECT_GT(Metric("baton_memory_bytes"), kLimit * 0.85);
  std::uint64_t scanned = 0;
  for (const Result<Item>& item : db_->Iterate({})) scanned += item.ok() ? 1 : 0;
  EXPECT_EQ(scanned, Metric("baton_keys"));

  Empty("k/");
  EXPECT_TRUE(WritesResume());
  // The memory serves again for values of another size.
  std::uint64_t refilled = 0;
  EXPECT_TRUE(Eventually([&] { return (refilled += Fill({"k/"}, 256 * kKiB)) > kLimit / 3; }));
}

TEST_F(MemoryLimit, TheSmallestLeavesRoomForCheckpoints) {
  if (kSanitized) GTEST_SKIP() << "this is about the real allocator";
  server_->Stop();
  limit_ = 64 * kMiB;
  Start("max-memory = 64MiB\ncheckpoint-interval = 2s\nthreads = 1\n");
  db_ = Connect();
  for (const std::size_t value_bytes : {kSmall, 256 * kKiB, kSmall}) {
    std::uint64_t filled = 0;  // The server itself takes three quarters of this limit.
    EXPECT_TRUE(Eventually([&] { return (filled += Fill({"k/"}, value_bytes)) > limit_ / 32; }));
    Fill({"k/"}, value_bytes);
    const double written = Metric("baton_durable_position");
    EXPECT_TRUE(Eventually([&] { return Metric("baton_tier_position") >= written; }));
    Empty("k/");
  }
}

TEST_F(MemoryLimit, HoldsThroughCheckpointsOfTheLargestValues) {
  if (kSanitized) GTEST_SKIP() << "this is about the real allocator";
  for (int round = 0; round < 3; ++round) {
    EXPECT_GT(Fill({"k/"}, 2 * kMiB), kLimit / 8);
    Empty("k/");
    EXPECT_TRUE(WritesResume());
  }
}

TEST_F(MemoryLimit, HolesBetweenKeysAreClosed) {
  Fill({"keep/", "a/", "a/", "a/", "a/", "a/", "a/", "a/", "a/", "a/"}, kSmall);
  const std::uint64_t kept = Must(db_->Count(KeyRange::Prefix("keep/"))).count;
  Empty("a/");
  EXPECT_TRUE(WritesResume());
  EXPECT_GT(Fill({"c/"}, 2000), kLimit * 0.4);
  EXPECT_EQ(Must(db_->Count(KeyRange::Prefix("keep/"))).count, kept);
}

TEST_F(MemoryLimit, FollowsLiveDataThroughChurn) {
  // The log then has every key that ever was, both at the checkpoint and at the restart.
  server_->Stop();
  WriteFile(PathOf("config"), "max-memory = 128MiB\n");
  server_->Start();
  db_ = Connect();
  ExpectNoRefusal(stress::Pressure::kChurn, std::chrono::seconds(8));
}

TEST_F(MemoryLimit, AllowsOverwritesAtFourFifths) {
  ExpectNoRefusal(stress::Pressure::kOverwrites, std::chrono::seconds(4));
}

TEST_F(MemoryLimit, AllowsValuesToChangeTheirSize) {
  ExpectNoRefusal(stress::Pressure::kSizes, std::chrono::seconds(4));
}

// The log then holds deletes of small values, and puts of larger ones that cannot use their holes.
TEST_F(MemoryLimit, ReplayClosesHolesAsItGoes) {
  if (kSanitized) GTEST_SKIP() << "this is about the real allocator";
  server_->Stop();
  Start("max-memory = 128MiB\ncheckpoint-after = 1GiB\n");
  db_ = Connect();
  const auto write = [&](int keys, const std::function<Operation(int)>& operation) {
    for (int i = 0; i < keys;) {
      OneShot batch;
      while (batch.operations.size() < 100) batch.operations.push_back(operation(i++));
      ASSERT_TRUE(Eventually([&] { return db_->Apply(batch).ok(); }));
    }
  };
  write(300'000, [](int i) { return Operation::Put(Numbered("s", i), std::string(100, 'v')); });
  write(300'000, [](int i) { return Operation::Delete(Numbered(i % 10 == 0 ? "none" : "s", i)); });
  write(30'000, [](int i) { return Operation::Put(Numbered("l", i), std::string(2000, 'v')); });
  server_->Kill();
  server_->Start();
  EXPECT_EQ(Metric("baton_keys"), 60'000);
  ExpectResidentWithin(kLimit);
}

TEST_F(MemoryLimit, IdsLeaveRoomForDataAndGoWithALowerTtl) {
  const std::string large(kMiB, 'v');
  ASSERT_OK(db_->Put("large", large));
  Status status;
  for (int i = 0; status.ok(); ++i) {
    status = StatusOf(
        db_->Apply({.operations = {Operation::Get("large")}, .idempotency_id = Numbered("", i)}));
  }
  EXPECT_ERROR(status, Code::kTooManyIds, "32MiB");
  EXPECT_EQ(Metric("baton_idempotency_ids"), 32);
  EXPECT_OK(db_->Put("data", large));
  ASSERT_THAT(Reload("max-memory = 128MiB\ncheckpoint-after = 32MiB\nidempotency-ttl = 1ms\n"),
              testing::HasSubstr("reloaded"));
  EXPECT_TRUE(Eventually([this] { return Metric("baton_idempotency_bytes") == 0; }));
}

TEST_F(MemoryLimit, OldSnapshotCannotKeepWhatDeletesFree) {
  Fill({"k/"}, 64 * kKiB);
  client::Transaction reader = db_->Begin({.read_only = true});
  ASSERT_OK(reader.Get("k"));
  Empty("k/");
  EXPECT_TRUE(WritesResume());
  EXPECT_TRUE(Eventually([&] { return reader.Get("k").status().code() == Code::kSnapshotTooOld; }));
}

TEST_F(MemoryLimit, OneClientsOpenTransactionsCannotTakeItAll) {
  std::vector<client::Transaction> hoard;
  Status status;
  while (status.ok()) {
    status = hoard.emplace_back(db_->Begin()).Write(Operation::Put("k", std::string(kMiB, 'v')));
  }
  EXPECT_ERROR(status, Code::kOutOfMemory, "this connection's open transactions");
  EXPECT_NEAR(hoard.size(), 32, 1);

  const auto other = Connect();
  client::Transaction modest = other->Begin();
  modest.Put("k", std::string(kMiB, 'v'));
  EXPECT_OK(modest.Commit());
  hoard.clear();
  EXPECT_TRUE(Eventually([this] { return Metric("baton_transaction_bytes") == 0; }));
}

TEST_F(MemoryLimit, ExpiresCannotCopyValuesBeyondIt) {
  Fill({"k/"}, kMiB);
  OneShot expires;
  client::Transaction transaction = db_->Begin();
  for (int i = 0; i < 40; ++i) {
    expires.operations.push_back(Operation::Expire(Numbered("k/", i), kForever));
    transaction.Expire(Numbered("k/", i), kForever);
  }
  EXPECT_ERROR(db_->Apply(expires), Code::kOutOfMemory);
  EXPECT_ERROR(transaction.Commit(), Code::kOutOfMemory);
}

TEST_F(MemoryLimit, FailedTransactionsKeepNothingLarge) {
  ASSERT_OK(db_->Put("big", std::string(2 * kMiB, 'v')));
  std::vector<client::Transaction> failed;
  for (int i = 0; i < 30; ++i) {
    const std::string junk(2 * kMiB, 'x');
    for (const TransactionOptions& options : {TransactionOptions{.lock_keys = {junk}},
                                              {.retry_token = junk},
                                              {.idempotency_id = junk}}) {
      EXPECT_FALSE(failed.emplace_back(db_->Begin(options)).Start().ok());
    }
    const Operation put{.kind = Operation::Kind::kPut, .key = "big", .if_absent = true};
    EXPECT_ERROR(failed.emplace_back(db_->Begin()).Write(put), Code::kConditionFailed);
  }
  EXPECT_TRUE(Eventually([this] { return Metric("baton_memory_bytes") < kLimit * 0.5; }));
}

TEST_F(MemoryLimit, RestartUnderALowerLimitLosesNothing) {
  Fill({"k/"}, 256 * kKiB);
  const double keys = Metric("baton_keys");
  server_->Stop();
  WriteFile(PathOf("config"), "max-memory = 64MiB\n");
  server_->Start();
  db_ = Connect();
  EXPECT_EQ(Metric("baton_keys"), keys);
  EXPECT_ERROR(db_->Put("k", "v"), Code::kOutOfMemory, "64MiB");
  ASSERT_THAT(Reload("max-memory = 256MiB\n"), testing::HasSubstr("reloaded"));
  EXPECT_OK(db_->Put("k", "v"));
}

}  // namespace
}  // namespace baton
