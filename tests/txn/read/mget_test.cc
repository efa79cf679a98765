#include "tests/txn/engine_test.h"
#include "txn/autocommit.h"

namespace baton {
namespace {

using namespace std::chrono_literals;

class ManyKeys : public EngineTest {
 protected:
  Task<Result<Entries>> Start(Keys keys, std::optional<When> at = {}) const {
    return MGetOnce(db->database(), std::move(keys), at, false, {&db->loop()});
  }
  Keys ValuesOf(Task<Result<Entries>> mget) const {
    Keys values;
    for (const std::optional<Entry>& entry : Must(db->Wait(std::move(mget)))) {
      values.push_back(entry ? entry->value : "none");
    }
    return values;
  }
};

TEST_F(ManyKeys, ComeInTheOrderAskedAndPassLocks) {
  const Position first = db->Put("a", "1");
  db->Put("b", "");
  const Txn holder = Holding({"a", "c"});
  EXPECT_EQ(ValuesOf(Start({"b", "c", "a", "b"})), (Keys{"", "none", "1", ""}));
  EXPECT_EQ(ValuesOf(Start({"b", "a"}, When::Version(first))), (Keys{"none", "1"}));
  EXPECT_EQ(ValuesOf(Start({})), Keys{});
  EXPECT_ERROR(db->Wait(Start({"a", ""})), Code::kInvalidArgument, "cannot be empty");
}

TEST_F(ManyKeys, ShowNoKeyThatIsOverdue) {
  Operation put = Operation::Put("brief", "1");
  put.ttl = 1s;
  ASSERT_OK(db->Apply({.operations = {put, Operation::Put("lasting", "2")}}));
  db->clock().Advance(1s);
  EXPECT_EQ(ValuesOf(Start({"brief", "lasting"})), (Keys{"none", "2"}));
}

TEST_F(ManyKeys, AreReadsOfTheirTransaction) {
  const Txn txn = db->Begin({.strict = true});
  Put(txn, "own", "1");
  EXPECT_EQ(ValuesOf(txn->MGet({"own", "absent"})), (Keys{"1", "none"}));
  db->Put("absent", "");
  EXPECT_ERROR(Commit(txn), Code::kConflict, "absent");
}

// So many that the read gives way to others in the middle.
TEST_F(ManyKeys, ShareOneSnapshotEvenAtReadCommitted) {
  const Keys keys(10'000, "k");
  db->Put("k", "old");
  const Txn txn = db->Begin({.isolation = Isolation::kReadCommitted});
  auto in_transaction = txn->MGet(keys);
  auto alone = Start(keys);
  ASSERT_FALSE(in_transaction.done() || alone.done());
  db->Put("k", "new");
  EXPECT_EQ(ValuesOf(std::move(in_transaction)), Keys(keys.size(), "old"));
  EXPECT_EQ(ValuesOf(std::move(alone)), Keys(keys.size(), "old"));
  EXPECT_EQ(ValuesOf(txn->MGet({"k"})), Keys{"new"});
}

TEST_F(ManyKeys, MustFitOneReply) {
  db->Put("large", std::string(2 * kMiB, 'v'));
  EXPECT_OK(db->Wait(Start({"large", "absent"})));
  EXPECT_ERROR(db->Wait(Start({"large", "large"})), Code::kTooLarge, "3MiB");
}

}  // namespace
}  // namespace baton
