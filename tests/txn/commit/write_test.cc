#include "txn/commit/write.h"

#include <random>
#include <vector>

#include "tests/support/seed.h"
#include "tests/txn/engine_test.h"
#include "txn/commit/write_set.h"

namespace baton {
namespace {

// What a read before the commit sees, worked out one operation at a time.
std::optional<Entry> AfterEachInTurn(const Version& stored, const std::vector<Operation>& writes,
                                     const Clock& clock) {
  std::optional<Entry> entry = CopyOf(ViewOf(&stored));
  for (const Operation& write : writes) {
    const UnixMillis expires_at =
        write.ttl.count() == 0 ? 0 : clock.SteadyTime() + write.ttl.count();
    if (write.kind == Operation::Kind::kAdd) {
      if (!entry) entry = Entry{"0", 0, {expires_at}};
      entry->value = std::to_string(std::stoll(entry->value) + write.delta);
    } else if (entry) {
      entry->lifetime = {expires_at};
    }
  }
  return entry;
}

TEST(DeferredUpdates, PreviewAgreesWithEachStepInTurn) {
  std::mt19937_64 random(TestSeed());
  const FakeClock clock;
  for (int round = TestRounds(300); round > 0; --round) {
    const auto stored = random() % 2 == 0 ? Version::Make("7", 99) : Version::Make(std::nullopt);
    WriteSet writes;
    writes.Savepoint("", 0);
    std::vector<Operation> kept;
    std::size_t kept_at_savepoint = 0;
    for (int step = 0; step < 12; ++step) {
      Operation write = random() % 2 == 0 ? Operation::Add("k", static_cast<int>(random() % 9) - 4)
                                          : Operation::Expire("k", {});
      write.ttl = std::chrono::seconds(random() % 3);
      if (const auto choice = random() % 8; choice == 0) {
        writes.Savepoint("", 0);
        kept_at_savepoint = kept.size();
      } else if (choice == 1) {
        ASSERT_TRUE(writes.RollBackTo(""));
        kept.resize(kept_at_savepoint);
      }
      writes.Add(write, clock);
      kept.push_back(write);
      std::string sum;
      EXPECT_EQ(CopyOf(Must(writes.Find("k")->Preview("k", stored.get(), sum))),
                AfterEachInTurn(*stored, kept, clock));
    }
  }
}

TEST(DeferredUpdates, PreviewFailsOnlyIfTheSumDoesNotFit) {
  const FakeClock clock;
  const auto stored = Version::Make(std::to_string(INT64_MIN));
  WriteSet writes;
  std::string sum;
  for (const std::int64_t delta : {INT64_MAX, INT64_MAX, std::int64_t{1}}) {
    writes.Add(Operation::Add("k", delta), clock);
  }
  EXPECT_EQ(Must(writes.Find("k")->Preview("k", stored.get(), sum))->value,
            std::to_string(INT64_MAX));
  writes.Add(Operation::Add("k", 1), clock);
  EXPECT_ERROR(writes.Find("k")->Preview("k", stored.get(), sum), Code::kOutOfRange);
}

// Step by step, these reads would take 45 billion additions.
TEST(DeferredUpdates, ReadingAfterEachOfManyAddsIsLinear) {
  const FakeClock clock;
  WriteSet writes;
  std::string sum;
  for (int i = 1; i <= 300'000; ++i) {
    writes.Add(Operation::Add("k", 1, {.max = 1'000'000}), clock);
    ASSERT_EQ(Must(writes.Find("k")->Preview("k", nullptr, sum))->value, std::to_string(i));
  }
}

using WritePath = EngineTest;

TEST_F(WritePath, OneShotAndTransactionMakeTheSameOfTheSameWrites) {
  std::mt19937_64 random(TestSeed());
  const auto any_write = [&random]() -> Operation {
    const auto number = static_cast<std::int64_t>(random() % 9) - 4;
    const std::chrono::seconds ttl(random() % 3);
    switch (random() % 5) {
      case 0:
        return {.kind = Operation::Kind::kPut, .value = std::to_string(number), .ttl = ttl};
      case 1:
        return Operation::Delete("");
      case 2:
        return Operation::Expire("", ttl);
      default:
        return {.kind = Operation::Kind::kAdd, .delta = number, .bounds = {-5, 5}, .ttl = ttl};
    }
  };
  const auto contents = [this](std::string_view key) {
    std::optional<Entry> entry = Must(db->Wait(db->database().one_shots().Get(key, {&db->loop()})));
    if (entry) entry->version = 0;
    return entry;
  };

  for (int round = TestRounds(300); round > 0; --round) {
    OneShot one_shot;
    const Txn txn = db->Begin();
    Status in_transaction;
    for (auto steps = 1 + random() % 5; steps > 0; --steps) {
      Operation write = any_write();
      write.key = "by one-shot";
      one_shot.operations.push_back(write);
      write.key = "by transaction";
      if (in_transaction.ok()) in_transaction = Write(txn, write);
    }
    if (in_transaction.ok()) in_transaction = Commit(txn).status();
    ASSERT_EQ(db->Apply(one_shot).status().code(), in_transaction.code());
    ASSERT_EQ(contents("by one-shot"), contents("by transaction"));
  }
}

}  // namespace
}  // namespace baton
