// Where SSI may order a writer before its own commit, and where somebody would see that.

#include <random>

#include "tests/support/seed.h"
#include "tests/txn/engine_test.h"
#include "txn/watch/watch.h"

namespace baton {
namespace {

using namespace std::chrono_literals;

// Each runs with an exact read set, and with one so large that it takes the other path.
class VisibleOrder : public EngineTest, public testing::WithParamInterface<int> {
 protected:
  VisibleOrder() { db->Put("open", "1"); }

  Txn Reading(const std::string& key, TransactionOptions options = {}) const {
    Txn txn = db->Begin(std::move(options));
    for (int i = 0; i < GetParam(); ++i) Get(txn, "filler/" + std::to_string(i));
    EXPECT_NE(Get(txn, key), "none");
    return txn;
  }

  Status OrderAfterClosing(TransactionOptions options = {}) const {
    const Txn txn = Reading("open", std::move(options));
    db->Put("open", "0");
    Put(txn, "order/1", "hat");
    return StatusOf(Commit(txn));
  }

  std::unique_ptr<Watch> Watching(KeyRange range) const {
    auto watch = db->database().OpenWatch({std::move(range)}, db->loop());
    EXPECT_OK(db->Wait(watch->Next()));
    return watch;
  }

  void Lead(const std::string& leader) const {
    Operation put = Operation::Put("leader", leader);
    put.ttl = 1s;
    put.if_absent = true;
    ASSERT_OK(db->Apply({.operations = {put}}));
  }
};

INSTANTIATE_TEST_SUITE_P(ReadSets, VisibleOrder, testing::Values(0, 2100));

TEST_P(VisibleOrder, StaleWriterCommitsIfNobodyCanTell) {
  const auto elsewhere = Watching(KeyRange::Only("open"));
  Watching(KeyRange::Prefix("order/")).reset();
  EXPECT_OK(OrderAfterClosing());
}

TEST_P(VisibleOrder, OpenWatchIsAReader) {
  const auto watch = Watching(KeyRange::Prefix("order/"));
  EXPECT_ERROR(OrderAfterClosing(), Code::kConflict, "being watched");
  EXPECT_EQ(db->Get("order/1"), std::nullopt);

  const Txn fresh = Reading("open");
  Put(fresh, "order/1", "hat");
  EXPECT_OK(Commit(fresh));
}

TEST_P(VisibleOrder, LifetimeFencesOffTheLastLeader) {
  Lead("A");
  const Txn txn = Reading("leader");
  db->clock().Advance(1s);
  Lead("B");
  Put(txn, "work", "by A");
  EXPECT_ERROR(Commit(txn), Code::kConflict, "lifetime");
}

TEST_P(VisibleOrder, LifetimeFencesThoughAnotherReadWentStaleFirst) {
  Lead("A");
  const Txn txn = Reading("open");
  EXPECT_EQ(KeysOf(txn->Scan({KeyRange::Prefix("lead")})), Keys{"leader"});
  db->Put("open", "0");
  db->Delete("leader");
  Put(txn, "work", "by A");
  EXPECT_ERROR(Commit(txn), Code::kConflict, "\"leader\" changed");
}

TEST_P(VisibleOrder, LifetimeThatStillHoldsFencesNothing) {
  Lead("A");
  const Txn txn = Reading("leader");
  Get(txn, "open");
  db->Put("open", "0");
  Put(txn, "work", "by A");
  EXPECT_OK(Commit(txn));
}

TEST_P(VisibleOrder, StrictFailsIfAnythingThatItReadHasChanged) {
  EXPECT_ERROR(OrderAfterClosing({.strict = true}), Code::kConflict, "strict");

  const Txn phantom = Reading("open", {.strict = true});
  const Txn only_reads = Reading("open", {.strict = true});
  const Txn unharmed = Reading("open", {.strict = true});
  for (const Txn* txn : {&phantom, &only_reads}) KeysOf((*txn)->Scan({KeyRange::Prefix("new/")}));
  db->Put("new/1", "");
  Put(phantom, "a", "");
  Put(unharmed, "b", "");
  EXPECT_ERROR(Commit(phantom), Code::kConflict, "new/1");
  EXPECT_ERROR(Commit(only_reads), Code::kConflict, "new/1");
  EXPECT_OK(Commit(unharmed));
}

class Strictness : public EngineTest {};

TEST_F(Strictness, NeedsASerializableTransactionThatMayWrite) {
  for (TransactionOptions options : {TransactionOptions{.read_only = true},
                                     {.isolation = Isolation::kSnapshot},
                                     {.isolation = Isolation::kReadCommitted}}) {
    options.strict = true;
    Transaction txn(db->database(), db->loop());
    EXPECT_ERROR(db->Wait(txn.Begin(options)), Code::kInvalidArgument, "strict");
  }
}

TEST(WatchedKeys, HasWhatALinearSearchFinds) {
  std::mt19937_64 random(TestSeed());
  const auto bound = [&random] {
    return std::string(random() % 3, static_cast<char>('a' + random() % 5));
  };
  WatchedKeys watched;
  std::vector<KeyRange> open;
  for (int round = TestRounds(3000); round > 0; --round) {
    if (random() % 6 >= open.size()) {
      watched.Add(open.emplace_back(KeyRange{bound(), bound()}));
    } else {
      std::swap(open[random() % open.size()], open.back());
      watched.Remove(open.back());
      open.pop_back();
    }
    const std::string key = bound() + (random() % 2 == 0 ? "c" : "");
    const auto covers = [&key](const KeyRange& range) { return range.Contains(key); };
    ASSERT_EQ(watched.Contains(key), std::ranges::any_of(open, covers)) << key;
  }
}

}  // namespace
}  // namespace baton
