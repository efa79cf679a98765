// The engine under a memory limit, with a gauge that the test sets.

#include <algorithm>
#include <atomic>
#include <new>

#include "tests/txn/engine_test.h"

namespace baton {
namespace {

class MemoryRules : public EngineTest, public MemoryBudget {
 protected:
  static constexpr std::uint64_t kLimit = 32 * kMiB;

  MemoryRules() {
    Reconfigure([this](DatabaseOptions& options) {
      options.limits.memory_bytes = kLimit;
      options.memory_in_use = [this] { return in_use_.load(); };
    });
  }

  Txn BeginCharged(TransactionOptions options = {}) {
    auto txn = std::make_unique<Transaction>(db->database(), db->loop());
    txn->ActFor({.budget = this});
    EXPECT_OK(db->Wait(txn->Begin(std::move(options))));
    return txn;
  }

  Status Grow(std::uint64_t bytes) override {
    if (charged_ + bytes > 10 * kKiB) return {Code::kOutOfMemory, "no budget"};
    charged_ += bytes;
    return {};
  }
  void Shrink(std::uint64_t bytes) override { charged_ -= bytes; }

  std::atomic<std::uint64_t> in_use_ = 0;
  std::uint64_t charged_ = 0;
};

TEST_F(MemoryRules, AtTheLimitOnlyWhatStoresIsRefused) {
  for (const char* key : {"a", "b", "c"}) db->Put(key, "1");
  in_use_ = kLimit;
  for (const Operation& write : {Operation::Put("a", "2"), Operation::Add("a", 1)}) {
    EXPECT_ERROR(db->Apply({{}, {Operation::Delete("b"), write}}), Code::kOutOfMemory, "32MiB");
    EXPECT_ERROR(Write(db->Begin(), write), Code::kOutOfMemory);
  }
  EXPECT_EQ(db->Get("b"), "1");

  in_use_ = 2 * kLimit;
  EXPECT_OK(
      db->Apply({{}, {Operation::Delete("b"), Operation::Expire("a", std::chrono::seconds(1))}}));
  const Txn txn = db->Begin();
  EXPECT_EQ(Get(txn, "c", Locking::kWait), "1");
  EXPECT_OK(Write(txn, Operation::Delete("c")));
  EXPECT_OK(Commit(txn));
}

// Each look at its usage closes some holes.
class HoleyHeap final : public Heap {
 public:
  Usage usage() const override {
    holes -= std::min<std::uint64_t>(holes, kMiB);
    return {allocated, holes};
  }
  bool IsAmongHoles(const void* /*allocation*/) const override { return true; }
  void* AllocateDensely(std::size_t bytes) override { return ::operator new(bytes); }

  std::uint64_t allocated = 0;
  mutable std::uint64_t holes = 0;
};

TEST_F(MemoryRules, WriterClosesTheHolesThatKeepItOut) {
  static HoleyHeap heap;
  Reconfigure([](DatabaseOptions& options) {
    options.limits.memory_bytes = kLimit;
    options.heap = &heap;
    options.memory_in_use = [] { return heap.allocated + heap.holes; };
  });
  const OneShot write{.operations = {Operation::Put("a", "1")}};
  heap.allocated = kLimit / 2;
  heap.holes = kLimit / 2 + 2 * kMiB;
  EXPECT_OK(db->Apply(write));

  heap.allocated = kLimit;
  heap.holes = kLimit;
  EXPECT_ERROR(db->Apply(write), Code::kOutOfMemory);
  EXPECT_GT(heap.holes, kLimit / 2) << "when the data fills it, the refusal is prompt";
}

TEST_F(MemoryRules, WriterClosesHolesTooFewForThePrunerToBotherWith) {
  static HoleyHeap heap;
  Reconfigure([](DatabaseOptions& options) {
    options.limits.memory_bytes = 8 * kLimit;
    options.heap = &heap;
    options.memory_in_use = [] { return heap.allocated + heap.holes + 13 * kMiB; };
  });
  heap.allocated = 218 * kMiB;
  heap.holes = 26 * kMiB;
  EXPECT_OK(db->Apply({.operations = {Operation::Put("a", "1")}}));
}

TEST_F(MemoryRules, RepeatGetsItsFirstAnswerAndARefusalIsNotRemembered) {
  const OneShot first{.operations = {Operation::Add("n", 1)}, .idempotency_id = "first"};
  const OneShot second{.operations = {Operation::Add("n", 1)}, .idempotency_id = "second"};
  ASSERT_OK(db->Apply(first));
  in_use_ = 2 * kLimit;
  EXPECT_TRUE(Must(db->Apply(first)).commit.replayed);
  EXPECT_ERROR(db->Apply(second), Code::kOutOfMemory);
  in_use_ = 0;
  EXPECT_EQ(Must(db->Apply(second)).results.at(0).value, "2");
}

TEST_F(MemoryRules, AcceptedWritesCommitALittleBeyondTheLimit) {
  const Txn early = db->Begin();
  const Txn late = db->Begin();
  Put(early, "a", "1");
  Put(late, "b", "1");
  in_use_ = kLimit;
  EXPECT_OK(Commit(early));
  in_use_ = kLimit + kLimit / 16;
  EXPECT_ERROR(Commit(late), Code::kOutOfMemory);
  EXPECT_EQ(db->Get("b"), std::nullopt);
}

TEST_F(MemoryRules, SnapshotsMayKeepLessAtTheLimit) {
  db->Put("big", std::string(2 * kMiB, 'v'));
  const Txn reader = db->Begin({.read_only = true});
  EXPECT_EQ(Get(reader, "k"), "none");
  db->Delete("big");
  db->maintenance().Sweep();
  db->clock().Advance(std::chrono::seconds(5));
  db->maintenance().Sweep();
  EXPECT_EQ(db->Figure("oldest_snapshot_ms"), 5000);
  EXPECT_EQ(Get(reader, "k"), "none");

  in_use_ = kLimit;
  db->maintenance().Sweep();
  EXPECT_EQ(Get(reader, "k"), "SNAPSHOT_TOO_OLD");
}

TEST_F(MemoryRules, WhateverATransactionGathersIsChargedAndGivenBack) {
  const std::vector<std::function<Status(Transaction&, std::string)>> gatherers = {
      [this](Transaction& txn, std::string key) {
        return db->Wait(txn.Write(Operation::Delete(std::move(key))));
      },
      [this](Transaction& txn, const std::string& key) { return db->Wait(txn.Get(key)).status(); },
      [](Transaction& txn, std::string name) { return txn.Savepoint(std::move(name)); }};
  for (const auto& gather : gatherers) {
    Txn txn = BeginCharged();
    Status status;
    for (int i = 0; status.ok() && i < 1000; ++i) status = gather(*txn, std::to_string(i));
    EXPECT_ERROR(status, Code::kOutOfMemory, "no budget");
    txn.reset();
    EXPECT_EQ(charged_, 0);
  }

  const Txn locker = BeginCharged({.lock_keys = {std::string(4 * kKiB, 'k')}});
  EXPECT_GT(charged_, 4 * kKiB);
  EXPECT_OK(Commit(locker));
  EXPECT_EQ(charged_, 0);

  // One that has lost still holds its retry token.
  Txn loser = BeginCharged();
  EXPECT_EQ(Get(loser, "k"), "none");
  db->Put("k", "theirs");
  Put(loser, "k", "ours");
  EXPECT_ERROR(Commit(loser), Code::kConflict);
  EXPECT_GT(charged_, 0);
  loser.reset();
  EXPECT_EQ(charged_, 0);
}

}  // namespace
}  // namespace baton
