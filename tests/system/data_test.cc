// What reads and writes mean, at their edges.

#include <limits>
#include <thread>

#include "base/units.h"
#include "tests/system/system_test.h"

namespace baton {
namespace {

using client::Transaction;
using Data = SystemTest;

TEST_F(Data, EmptyValueIsNotAnAbsentOne) {
  const Commit put = Must(client_.Put("k", ""));
  EXPECT_EQ(Must(client_.Get("k")), (Entry{"", put.version}));
  EXPECT_GT(Must(client_.Delete("k")).version, put.version);
  EXPECT_EQ(ValueOf("k"), kAbsent);
}

TEST_F(Data, PrefixThatEndsInTheHighestByteHasAnEnd) {
  Given({{"a\xff", "1"}, {"a\xff\x01", "2"}, {"b", "3"}, {"\xff\xff", "4"}});
  EXPECT_EQ(KeysOf(client_.Scan({KeyRange::Prefix("a\xff")})), (Strings{"a\xff", "a\xff\x01"}));
  EXPECT_EQ(KeysOf(client_.Scan({KeyRange::Prefix("\xff")})), Strings{"\xff\xff"});
  EXPECT_EQ(Must(client_.Count({"a\xff\x01", "b"})).count, 1);
  EXPECT_EQ(KeysOf(client_.Scan({{"b", "a"}})), Strings{});
}

TEST_F(Data, ReverseScanStaysInItsRange) {
  Given({{"a", ""}, {"p1", ""}, {"p2", ""}, {"q", ""}});
  EXPECT_EQ(KeysOf(client_.Scan({.range = KeyRange::Prefix("p"), .reverse = true})),
            (Strings{"p2", "p1"}));
  EXPECT_EQ(KeysOf(client_.Scan({.limit = 1, .reverse = true})), Strings{"q"});
}

TEST_F(Data, ScanShowsOwnWritesAndItsLimitCountsWhatIsShown) {
  Given({{"a", "1"}, {"c", "3"}, {"d", "4"}, {"e", "5"}});
  Transaction transaction = client_.Begin();
  transaction.Delete("a");
  transaction.Put("b", "2");
  transaction.Add("c", 10);
  const std::vector<Item> items = Must(transaction.Scan({.limit = 3}));
  ASSERT_EQ(KeysOf(items), (Strings{"b", "c", "d"}));
  EXPECT_EQ(items[0], (Item{"b", "2", 0}));
  EXPECT_EQ(items[1].value, "13");
  EXPECT_EQ(Must(transaction.Count({})).count, 4);
  EXPECT_EQ(Must(transaction.Clear({"b", "d"})).count, 2);
  ASSERT_OK(transaction.Commit());
  EXPECT_EQ(KeysOf(client_.Scan({})), (Strings{"d", "e"}));
}

TEST_F(Data, FailedAddLeavesTheValue) {
  const std::string largest = std::to_string(std::numeric_limits<std::int64_t>::max());
  Given({{"large", largest}, {"text", "abc"}});
  EXPECT_ERROR(client_.Add("large", 1), Code::kOutOfRange);
  EXPECT_ERROR(client_.Add("text", 1), Code::kNotANumber);
  Transaction transaction = client_.Begin();
  transaction.Put("other", "1");
  transaction.Add("large", 1);
  EXPECT_ERROR(transaction.Commit(), Code::kOutOfRange);
  EXPECT_EQ(ValueOf("large"), largest);
  EXPECT_EQ(ValueOf("text"), "abc");
  EXPECT_EQ(ValueOf("other"), kAbsent);
  EXPECT_EQ(Must(client_.Add("new", -2)).value, -2);
}

TEST_F(Data, FailedConditionTellsWhatTheKeyHolds) {
  const Position version = Must(client_.Put("k", "first", {.if_absent = true})).version;
  const Status refused = client_.Put("k", "second", {.if_absent = true}).status();
  EXPECT_ERROR(refused, Code::kConditionFailed);
  EXPECT_EQ(refused.details().current, (Entry{"first", version}));
  EXPECT_ERROR(client_.Delete("k", {.if_version = version + 1}), Code::kConditionFailed);
  EXPECT_OK(client_.Delete("k", {.if_version = version}));
}

TEST_F(Data, OneShotRunsOneOfItsTwoLists) {
  const OneShot claim{.conditions = {Condition::Absent("seat")},
                      .operations = {Operation::Put("seat", "ada"), Operation::Add("sold", 1)},
                      .else_operations = {Operation::Get("seat")}};
  const OneShotResult first = Must(client_.Apply(claim));
  EXPECT_TRUE(first.succeeded);
  EXPECT_EQ(first.results.at(1).value, "1");
  const OneShotResult second = Must(client_.Apply(claim));
  EXPECT_FALSE(second.succeeded);
  EXPECT_EQ(second.results, (std::vector<OperationResult>{{"ada", first.commit.version}}));
}

TEST_F(Data, RollbackToDropsLaterWritesAndLocks) {
  Transaction transaction = client_.Begin();
  transaction.Put("kept", "1");
  ASSERT_OK(transaction.Savepoint("s"));
  transaction.Put("dropped", "1");
  ASSERT_OK(transaction.Get("locked", Locking::kWait));
  ASSERT_OK(transaction.RollbackTo("s"));
  EXPECT_OK(client_.Begin().Get("locked", Locking::kNoWait));
  ASSERT_OK(transaction.Commit());
  EXPECT_EQ(KeysOf(client_.Scan({})), Strings{"kept"});
}

TEST_F(Data, ReadAfterASavepointStillCountsOnceRolledBack) {
  Given({{"x", "1"}, {"y", "1"}});
  Transaction a = client_.Begin();
  ASSERT_OK(a.Savepoint("s"));
  ASSERT_OK(a.Get("x"));
  ASSERT_OK(a.RollbackTo("s"));
  Transaction b = client_.Begin();
  ASSERT_OK(b.Get("y"));
  b.Put("x", "2");
  ASSERT_OK(b.Commit());
  a.Put("y", "2");
  EXPECT_ERROR(a.Commit(), Code::kConflict);
}

TEST_F(Data, WeakerLevelsPermitWhatTheySay) {
  Given({{"x", "1"}});
  Transaction snapshot = client_.Begin({.isolation = Isolation::kSnapshot});
  Transaction committed = client_.Begin({.isolation = Isolation::kReadCommitted});
  ASSERT_OK(snapshot.Get("x"));
  ASSERT_OK(committed.Get("x"));
  Given({{"x", "2"}});
  EXPECT_EQ(Shown(snapshot.Get("x")), "1");
  EXPECT_EQ(Shown(committed.Get("x")), "2");
  snapshot.Put("x", "3");
  committed.Put("x", "4");
  const Status lost = snapshot.Commit().status();
  EXPECT_ERROR(lost, Code::kConflict);
  EXPECT_EQ(lost.details().keys, Strings{"x"});
  EXPECT_OK(committed.Commit());
}

TEST_F(Data, ReadOnlyTransactionRefusesWrites) {
  EXPECT_ERROR(client_.Begin({.read_only = true}).Write(Operation::Put("k", "v")), Code::kReadOnly);
}

TEST_F(Data, OversizedKeysAndValuesAreRefusedWithTheirLimit) {
  EXPECT_ERROR(client_.Put("", "v"), Code::kInvalidArgument);
  EXPECT_ERROR(client_.Put(std::string(16 * kKiB + 1, 'k'), "v"), Code::kTooLarge, "limit");
  EXPECT_ERROR(client_.Put("k", std::string(2 * kMiB + 1, 'v')), Code::kTooLarge, "limit");
  const std::string key(16 * kKiB, 'k');
  ASSERT_OK(client_.Put(key, std::string(2 * kMiB, 'v')));
  EXPECT_EQ(ValueOf(key).size(), 2 * kMiB);
}

TEST_F(Data, OversizedTransactionWritesNothing) {
  Transaction transaction = client_.Begin();
  for (int i = 0; i < 33; ++i) transaction.Put(Numbered("k", i), std::string(2 * kMiB, 'v'));
  EXPECT_ERROR(transaction.Commit(), Code::kTooLarge, "limit");
  EXPECT_EQ(Must(client_.Count({})).count, 0);
}

TEST_F(Data, PipelinedCommitNeverLandsHalfATransaction) {
  // The server refuses the first size, and the client the second.
  for (const std::size_t bytes : {3 * kMiB, 9 * kMiB}) {
    Transaction neighbour = client_.Begin();
    ASSERT_OK(neighbour.Write(Operation::Add("neighbours", 1)));
    Transaction transaction = client_.Begin();
    transaction.Put("before", "1");
    transaction.Put("huge", std::string(bytes, 'v'));
    transaction.Put("after", "1");
    EXPECT_ERROR(transaction.Commit(), Code::kTooLarge);
    EXPECT_OK(neighbour.Commit());
    EXPECT_EQ(KeysOf(client_.Scan({})), Strings{"neighbours"});
  }
}

TEST_F(Data, ScanOfManyPagesIsOneSnapshot) {
  constexpr int kKeys = 100;
  for (int i = 0; i < kKeys; ++i) Given({{Numbered("k", i), std::string(64 * kKiB, 'v')}});
  const OneShot bump_both_ends{.operations = {Operation::Add("a", 1), Operation::Add("z", 1)}};
  ASSERT_OK(client_.Apply(bump_both_ends));
  const std::jthread writer([&](const std::stop_token& stop) {
    client::Client other({.address = server_.address()});
    while (!stop.stop_requested()) EXPECT_OK(other.Apply(bump_both_ends));
  });

  for (const bool reverse : {false, true, false, true}) {
    const std::vector<Item> items = Must(client_.Scan({.reverse = reverse}));
    ASSERT_EQ(items.size(), kKeys + 2);
    EXPECT_EQ(items.front().value, items.back().value);
    EXPECT_EQ(items.front().key, reverse ? "z" : "a");
  }
  EXPECT_EQ(Must(client_.Scan({.limit = 90})).size(), 90);
  Transaction transaction = client_.Begin({.isolation = Isolation::kReadCommitted});
  const std::vector<Item> items = Must(transaction.Scan({}));
  EXPECT_EQ(items.front().value, items.back().value);
}

}  // namespace
}  // namespace baton
