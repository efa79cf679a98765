// Lifetimes through the library. An hour stands for one that must not end, and a test waits only
// for those that must.

#include <thread>

#include "tests/system/system_test.h"

namespace baton::client {
namespace {

using namespace std::chrono_literals;

class Lifetimes : public SystemTest {
 protected:
  Lifetime Of(const std::string& key) { return Must(client_.Get(key)).value().lifetime; }

  static UnixMillis In(std::chrono::milliseconds time) {
    return (std::chrono::system_clock::now().time_since_epoch() + time) / 1ms;
  }

  // To the nearest hour. 0 for none.
  int HoursOf(const std::string& key) {
    const Lifetime lifetime = Of(key);
    EXPECT_EQ(static_cast<bool>(lifetime), lifetime.left > 0ms);
    return static_cast<int>(std::chrono::round<std::chrono::hours>(lifetime.left).count());
  }
};

TEST_F(Lifetimes, PutReplacesOneAndAddKeepsIt) {
  const UnixMillis end = In(2h);
  ASSERT_OK(client_.Put("n", "1", {.expires_at = end}));
  EXPECT_EQ(Must(client_.Add("n", 1, {.ttl = 5h})).lifetime.expires_at, end);
  EXPECT_EQ(Must(client_.Scan({})).at(0).lifetime.expires_at, end);
  const Result<Commit> refused = client_.Put("n", "1", {.if_absent = true});
  EXPECT_EQ(refused.status().details().current.value().lifetime.expires_at, end);

  ASSERT_OK(client_.Put("n", "1", {.ttl = 3h}));
  EXPECT_EQ(HoursOf("n"), 3);
  ASSERT_OK(client_.Put("n", "1"));
  EXPECT_FALSE(Must(client_.Add("n", 1, {.ttl = 5h})).lifetime);
  EXPECT_TRUE(Must(client_.Add("new", 1, {.ttl = 5h})).lifetime);
  EXPECT_EQ(HoursOf("new"), 5);
}

TEST_F(Lifetimes, ExpireChangesTheLifetimeAlone) {
  const Position first = Must(client_.Put("k", "v")).version;
  ASSERT_OK(client_.Expire("k", 2h, {.if_version = first}));
  EXPECT_ERROR(client_.Expire("k", 9h, {.if_version = first}), Code::kConditionFailed);
  EXPECT_ERROR(client_.Expire("absent", 1h), Code::kConditionFailed);
  EXPECT_ERROR(client_.Expire("k", 0ms), Code::kInvalidArgument, "above 0");
  EXPECT_ERROR(client_.Expire("k", -1ms), Code::kInvalidArgument, "above 0");
  EXPECT_EQ(HoursOf("k"), 2);
  EXPECT_FALSE(Must(client_.Expire("k", kNever, {.idempotency_id = "once"})).replayed);
  EXPECT_TRUE(Must(client_.Expire("k", kNever, {.idempotency_id = "once"})).replayed);
  EXPECT_EQ(HoursOf("k"), 0);
  EXPECT_EQ(ValueOf("k"), "v");
}

TEST_F(Lifetimes, TransactionSetsThemAtItsCommit) {
  Given({{"expire", "v"}});
  ASSERT_OK(client_.Put("never", "v", {.ttl = 1h}));
  Transaction transaction = client_.Begin();
  transaction.Put("put", "v", 2h);
  transaction.Add("add", 1, {}, 3h);
  transaction.Expire("expire", 4h);
  transaction.Expire("never", kNever);
  transaction.Queue({.kind = Operation::Kind::kPut, .key = "at", .expires_at = In(5h)});
  EXPECT_TRUE(Must(transaction.Get("expire")).value().lifetime);
  EXPECT_EQ(HoursOf("expire"), 0);
  ASSERT_OK(transaction.Commit());
  EXPECT_EQ((std::vector{HoursOf("never"), HoursOf("put"), HoursOf("add"), HoursOf("expire"),
                         HoursOf("at")}),
            (std::vector{0, 2, 3, 4, 5}));
}

TEST_F(Lifetimes, EndIsACommitThatWatchesHearAndSnapshotsDoNot) {
  Given({{"k", "v"}});
  Transaction snapshot = client_.Begin({.read_only = true, .deferrable = true});
  ASSERT_EQ(Shown(snapshot.Get("k")), "v");
  Watcher watcher = Must(client_.Watch(KeyRange::Only("k")));
  ASSERT_OK(client_.Expire("k", 20ms));

  std::vector<KeyEvent> events;
  while (events.size() < 2) {
    for (const KeyEvent& event : Must(watcher.Next()).events) events.push_back(event);
  }
  EXPECT_EQ(events[0].value, "v");
  EXPECT_EQ(events[1].kind, KeyEvent::Kind::kExpire);
  EXPECT_GE(In(0ms), events[0].expires_at);
  EXPECT_EQ(ValueOf("k"), kAbsent);
  EXPECT_EQ(Shown(snapshot.Get("k")), "v");
}

TEST_F(Lifetimes, NegativeDurationIsNamedAsItWasGiven) {
  const auto refused = [](const auto& outcome) {
    return HasCode(outcome, Code::kInvalidArgument, "of -5ms is negative");
  };
  Operation put = Operation::Put("k", "v");
  put.ttl = -5ms;
  Client unary({.address = server_.address(), .unary = true});
  for (Client* const client : {&client_, &unary}) {
    EXPECT_TRUE(refused(client->Put("k", "v", {.ttl = -5ms})));
    EXPECT_TRUE(refused(client->Add("k", 1, {.ttl = -5ms})));
    EXPECT_TRUE(refused(client->Apply({.else_operations = {put}})));
  }
  Transaction transaction = client_.Begin();
  transaction.Put("other", "v");
  transaction.Queue(put);
  EXPECT_TRUE(refused(transaction.Commit()));
  EXPECT_TRUE(refused(client_.Begin({.idle_timeout = -5ms}).Start()));
  EXPECT_TRUE(refused(client_.Get("k", {.lock_timeout = -5ms})));
  EXPECT_TRUE(refused(client_.Scan({.wait = -5ms})));
  EXPECT_TRUE(refused(*client_.Iterate({.wait = -5ms}).begin()));
  EXPECT_TRUE(refused(client_.Watch({}, {.progress = -5ms})));
  EXPECT_EQ(Must(client_.Count({})).count, 0);
}

TEST_F(Lifetimes, KeyThatRanOutWhileTheServerWasDeadIsGoneAtOnce) {
  ASSERT_OK(client_.Put("lasting", "v", {.ttl = 1h}));
  const Lifetime lasting = Of("lasting");
  ASSERT_OK(client_.Put("brief", "v", {.ttl = 400ms}));
  server_.Kill();
  std::this_thread::sleep_for(600ms);
  StartServer();
  EXPECT_EQ(KeysOf(client_.Scan({})), Strings{"lasting"});
  EXPECT_EQ(Of("lasting"), lasting);
}

}  // namespace
}  // namespace baton::client
