// Tokens and their rights.

#include <gmock/gmock.h>

#include "base/units.h"
#include "tests/server/server_fixture.h"
#include "tests/server/stock_client.h"
#include "txn/lock/retry_token.h"

namespace baton {
namespace {

using testing::HasSubstr;
using testing::Not;

class Access : public ServerTest {
 protected:
  static constexpr Code kDenied = Code::kPermissionDenied;

  Access() {
    Start(TokensSetting());
    root_ = Connect({.token = root_token_});
    app_ = Connect({.token = app_token_});
    for (const char* key : {"own/1", "seen/1", "secret/1"}) EXPECT_OK(root_->Put(key, "1"));
  }

  void AwaitWaiters(int count) const {
    ASSERT_TRUE(Eventually([&] { return Metric("baton_lock_waiters") == count; }));
  }

  static Result<client::BackupProgress> BackUp(client::Client& client) {
    return client.admin().Backup(
        [](std::string_view, const client::BackupProgress&) { return Status(); });
  }

  const std::string root_token_ = IssueToken("root", {"--write", "", "--admin", ""});
  const std::string app_token_ = IssueToken("app", {"--write", "own/", "--read", "seen/"});
  const std::string local_admin_token_ = IssueToken("app", {"--admin", "own/"});
  std::unique_ptr<client::Client> root_;
  std::unique_ptr<client::Client> app_;
};

TEST_F(Access, EveryKindOfCallNeedsAKnownToken) {
  for (const std::string& token : {std::string(), root_token_ + "0", std::string("x")}) {
    const auto stranger = Connect({.token = token});
    EXPECT_ERROR(stranger->Put("own/1", "2"), Code::kUnauthenticated);
    EXPECT_ERROR(stranger->Watch({}), Code::kUnauthenticated);
    EXPECT_ERROR(stranger->admin().GetStatus(), Code::kUnauthenticated);
    EXPECT_ERROR(BackUp(*stranger), Code::kUnauthenticated);

    StockClient stock(server_->address(), token);
    v1::GetResponse read;
    const auto get = StockClient::Text<v1::GetRequest>("key:'own/1'");
    EXPECT_EQ(stock->Get(stock.NewContext(), get, &read).error_code(), grpc::UNAUTHENTICATED);
    EXPECT_EQ(stock->Scan(stock.NewContext(), {})->Finish().error_code(), grpc::UNAUTHENTICATED);
    EXPECT_EQ(stock->Transact(stock.NewContext())->Finish().error_code(), grpc::UNAUTHENTICATED);
  }
  EXPECT_EQ(Shown(root_->Get("own/1")), "1");
}

TEST_F(Access, StandaloneRequestsAreHeldToTheirPrefixes) {
  client::ClientOptions options{.address = server_->address(), .unary = true};
  options.security.token = app_token_;
  client::Client unary(options);
  for (client::Client* const app : {app_.get(), &unary}) {
    EXPECT_OK(app->Add("own/1", 1));
    EXPECT_EQ(Shown(app->Get("seen/1")), "1");
    EXPECT_ERROR(app->Get("secret/1"), kDenied, R"(app may not read "secret/1")");
    EXPECT_ERROR(app->Get("own"), kDenied);
    EXPECT_ERROR(app->Put("seen/1", "2"), kDenied);
    EXPECT_ERROR(app->Delete("seen/1"), kDenied);
    EXPECT_ERROR(app->Add("seen/1", 1), kDenied);
    EXPECT_ERROR(app->Expire("seen/1", kForever), kDenied);

    const Operation allowed = Operation::Put("own/big", std::string(100 * kKiB, 'v'));
    for (const Operation& first : {Operation::Get("own/1"), allowed}) {
      EXPECT_OK(app->Apply({{Condition::Exists("seen/1")}, {first}}));
      EXPECT_ERROR(app->Apply({{Condition::Exists("secret/1")}, {first}}), kDenied);
      EXPECT_ERROR(app->Apply({{}, {first, Operation::Get("secret/1")}}), kDenied);
      EXPECT_ERROR(app->Apply({{}, {first}, {Operation::Delete("seen/1")}}), kDenied);
    }
  }
  EXPECT_EQ(Shown(root_->Get("seen/1")), "1");
}

TEST_F(Access, RangesMustBeCoveredWhole) {
  EXPECT_EQ(KeysOf(app_->Scan({KeyRange::Prefix("seen/")})), Strings{"seen/1"});
  EXPECT_OK(app_->Watch(KeyRange::Only("seen/1")));
  for (const KeyRange& range :
       {KeyRange(), KeyRange::Prefix("se"), KeyRange{"seen/", ""}, KeyRange{"own/", "seen0"}}) {
    EXPECT_ERROR(app_->Scan({range}), kDenied);
    EXPECT_ERROR(app_->Count(range), kDenied);
    EXPECT_ERROR(app_->Watch(range), kDenied);
    EXPECT_ERROR(app_->Begin().Scan({range}), kDenied);
  }
  StockClient stock(server_->address(), app_token_);
  EXPECT_EQ(stock->Scan(stock.NewContext(), {})->Finish().error_code(), grpc::PERMISSION_DENIED);
  EXPECT_ERROR(app_->Clear(KeyRange::Prefix("seen/")), kDenied);
  EXPECT_EQ(Must(app_->Clear(KeyRange::Prefix("own/"))).count, 1);
}

TEST_F(Access, EveryRangeAndNestedStepOfAOneShotIsChecked) {
  const KeyRange own = KeyRange::Prefix("own/");
  const KeyRange seen = KeyRange::Prefix("seen/");
  const Condition absent = Condition::Absent("");
  const OneShot allowed{{Condition::ForAll(own, absent), Condition::Absent("seen/1")},
                        {Operation::Fail("secret")},
                        {Operation::Scan(own), Operation::Count(own), Operation::Clear(own)}};
  // A range is locked, so the right to read it is not enough.
  const std::vector<OneShot> denied = {{{Condition::ForAll(seen, absent)}},
                                       {{Condition::Writes("secret/1", 1)}},
                                       {{}, {Operation::Scan(seen, 1)}},
                                       {{}, {}, {Operation::Count(seen)}},
                                       {{}, {Operation::Scan(KeyRange::Only("secret/1"))}},
                                       {{}, {Operation::Clear(seen)}},
                                       {{}, {}, {Operation::Put("seen/1", "2")}}};
  // A large one is decoded on another thread.
  for (const std::size_t bytes : {std::size_t{1}, 100 * kKiB}) {
    const Operation put = Operation::Put("own/2", std::string(bytes, 'v'));
    EXPECT_OK(app_->Apply({{}, {put, Operation::Nested(allowed)}}));
    for (const OneShot& request : denied) {
      EXPECT_ERROR(app_->Apply(request), kDenied);
      const Operation deep = Operation::Nested({{}, {Operation::Nested(request)}});
      EXPECT_ERROR(app_->Apply({{}, {put}, {deep}}), kDenied);
    }
  }
  EXPECT_EQ(KeysOf(root_->Scan({})), (Strings{"secret/1", "seen/1"}));
}

TEST_F(Access, LockingIsWritingAndARefusalDoomsTheTransaction) {
  EXPECT_ERROR(app_->Begin().Get("seen/1", Locking::kWait), kDenied);
  EXPECT_ERROR(
      app_->Begin().Scan({.range = KeyRange::Prefix("seen/"), .locking = Locking::kSkipLocked}),
      kDenied);
  EXPECT_ERROR(app_->Begin({.lock_keys = {"seen/1"}}).Start(), kDenied);

  client::Transaction forged =
      app_->Begin({.retry_token = RetryToken{{}, {"own/1", "seen/1"}}.Encode()});
  ASSERT_OK(forged.Start());
  EXPECT_OK(root_->Begin().Get("seen/1", Locking::kNoWait));
  EXPECT_ERROR(root_->Begin().Get("own/1", Locking::kNoWait), Code::kLockBusy);

  forged.Put("own/1", "2");
  forged.Put("seen/1", "2");
  EXPECT_FALSE(forged.Commit().ok());
  EXPECT_EQ(Shown(root_->Get("own/1")), "1");
}

TEST_F(Access, EveryWriteOfARequestIsChecked) {
  for (const bool with_commit : {false, true}) {
    client::Transaction transaction = app_->Begin({.lock_keys = {"own/1"}});
    transaction.Put("own/1", "2");
    transaction.Delete("seen/1");
    transaction.Put("own/2", "2");
    EXPECT_ERROR(with_commit ? transaction.Commit().status() : transaction.Savepoint("s"), kDenied,
                 "seen/1");
    EXPECT_FALSE(transaction.Commit().ok());
    EXPECT_EQ(Shown(root_->Begin().Get("own/1", Locking::kWait)), "1");
    EXPECT_EQ(Shown(root_->Get("seen/1")), "1");
  }
}

TEST_F(Access, RepeatGetsItsFirstAnswerThoughItsCommitIsRefused) {
  for (const bool is_repeat : {false, true}) {
    client::Transaction transaction = app_->Begin({.idempotency_id = "once"});
    const bool is_done = Shown(transaction.Get("own/done")) != kAbsent;
    transaction.Put(is_done ? "secret/1" : "own/done", "2");
    EXPECT_EQ(Must(transaction.Commit()).replayed, is_repeat);
  }
  EXPECT_EQ(Shown(root_->Get("secret/1")), "1");
}

TEST_F(Access, DeadlockDoesNotShowOtherPeoplesKeys) {
  client::Transaction first = root_->Begin({.lock_keys = {"own/1"}});
  client::Transaction second = root_->Begin({.lock_keys = {"secret/1"}});
  ASSERT_OK(first.Start());
  ASSERT_OK(second.Start());
  client::Transaction youngest = app_->Begin({.lock_keys = {"own/2"}});
  ASSERT_OK(youngest.Start());
  LaterRead first_read;
  LaterRead second_read;
  first.GetAsync("secret/1", first_read.callback(), Locking::kWait);
  second.GetAsync("own/2", second_read.callback(), Locking::kWait);
  AwaitWaiters(2);

  const Status lost = youngest.Get("own/1", Locking::kWait).status();
  EXPECT_ERROR(lost, Code::kDeadlock);
  EXPECT_EQ(lost.details().keys, (Strings{"own/1", "own/2"}));
  for (const Status& told : {lost, youngest.Commit().status()}) {
    EXPECT_THAT(told.message() + told.details().retry_token, Not(HasSubstr("secret")));
  }
  EXPECT_OK(second_read.Get());
}

TEST_F(Access, EachNameHasItsOwnIdempotencyIds) {
  const std::string renewed = IssueToken("app", {"--write", "own/"});
  ASSERT_THAT(Reload(), HasSubstr("reloaded"));
  EXPECT_EQ(Must(app_->Add("own/n", 1, {.idempotency_id = "id"})).value, 1);
  EXPECT_EQ(Must(root_->Add("own/n", 1, {.idempotency_id = "id"})).value, 2);
  const client::Sum repeat =
      Must(Connect({.token = renewed})->Add("own/n", 1, {.idempotency_id = "id"}));
  EXPECT_EQ(repeat.value, 1);
  EXPECT_TRUE(repeat.commit.replayed);

  ASSERT_OK(app_->Begin({.idempotency_id = "other"}).Commit());
  EXPECT_FALSE(Must(root_->Begin({.idempotency_id = "other"}).Commit()).replayed);
  // An id is stored, so it is a write.
  EXPECT_ERROR(Connect({.token = local_admin_token_})->Begin({.idempotency_id = "x"}).Start(),
               kDenied);
}

TEST_F(Access, AdminSeesOnlyItsKeysAndItsNamesTransactions) {
  EXPECT_ERROR(app_->admin().GetStatus(), kDenied);
  EXPECT_ERROR(app_->admin().Locks(), kDenied);
  EXPECT_ERROR(app_->admin().Transactions(), kDenied);
  EXPECT_ERROR(app_->admin().Waits(), kDenied);
  EXPECT_ERROR(app_->admin().Cancel(1), kDenied);

  client::Transaction roots = root_->Begin({.lock_keys = {"secret/1"}, .idempotency_id = "secret"});
  client::Transaction apps = app_->Begin({.lock_keys = {"own/1"}});
  ASSERT_OK(roots.Start());
  ASSERT_OK(apps.Start());
  EXPECT_ERROR(root_->Begin().Get("secret/1", Locking::kNoWait), Code::kLockBusy);
  LaterCommit waiter;
  root_->PutAsync("secret/1", "2", waiter.callback());
  AwaitWaiters(1);
  ASSERT_EQ(Must(root_->admin().Locks()).hottest.size(), 1);

  const auto local = Connect({.token = local_admin_token_});
  const client::LockListing locks = Must(local->admin().Locks());
  ASSERT_EQ(locks.locks.size(), 1);
  EXPECT_EQ(locks.locks[0].key, "own/1");
  EXPECT_TRUE(locks.hottest.empty());
  EXPECT_EQ(Must(local->admin().Transactions()).total, 1);
  for (const auto& open : Must(root_->admin().Transactions()).transactions) {
    EXPECT_EQ(local->admin().Cancel(open.id).code(),
              open.id == locks.locks[0].holder ? Code::kOk : kDenied);
  }
  EXPECT_ERROR(local->admin().Cancel(UINT64_MAX), Code::kInvalidArgument, "no open transaction");
  EXPECT_ERROR(apps.Commit(), Code::kAborted);
  EXPECT_OK(roots.Commit());
  EXPECT_OK(waiter.Get());

  EXPECT_ERROR(BackUp(*local), kDenied);
  EXPECT_OK(BackUp(*root_));
  Process help({ProgramPath("baton-server"), "token", "--help"});
  ASSERT_EQ(help.Wait(), 0);
  EXPECT_THAT(help.out(), HasSubstr("With '', also everybody's, and may back up"));
}

TEST_F(Access, OneStreamCannotReachAnothersTransaction) {
  StockClient stock(server_->address(), app_token_);
  const auto mine = stock->Exchange(stock.NewContext());
  const auto theirs = stock->Exchange(stock.NewContext());
  ASSERT_TRUE(StockClient::Ask(*mine, "transaction:1 begin {}").has_write());
  ASSERT_TRUE(StockClient::Ask(*mine, "transaction:1 put {key:'own/1' value:'2'}").has_write());
  for (const char* const request : {"commit {}", "rollback {}", "get {key:'own/1'}"}) {
    EXPECT_THAT(
        StockClient::Ask(*theirs, std::string("transaction:1 ") + request).error().message(),
        HasSubstr("unknown transaction"));
  }
  EXPECT_TRUE(StockClient::Ask(*mine, "transaction:1 commit {}").has_write());
}

TEST_F(Access, WithdrawnTokenLosesItsOpenCallsAndOthersKeepTheirs) {
  client::Transaction apps = app_->Begin({.lock_keys = {"own/1"}});
  ASSERT_OK(apps.Write(Operation::Put("own/1", "2")));
  client::Watcher watcher = Must(app_->Watch(KeyRange::Prefix("own/")));
  client::Transaction roots = root_->Begin();
  ASSERT_OK(roots.Write(Operation::Put("secret/1", "2")));

  const std::string all = ReadFile(PathOf("tokens"));
  WriteFile(PathOf("tokens"), all.substr(0, all.find('\n')));
  ASSERT_THAT(Reload(), HasSubstr("reloaded"));
  EXPECT_EQ(Must(root_->Add("own/1", 10)).value, 11);
  Result<Changes> changes = watcher.Next();
  while (changes.ok() && changes->events.empty()) changes = watcher.Next();
  EXPECT_ERROR(changes, Code::kUnauthenticated);
  EXPECT_FALSE(apps.Commit().ok());
  EXPECT_ERROR(app_->Get("own/1"), Code::kUnauthenticated);
  EXPECT_OK(roots.Commit());
}

TEST_F(Access, NarrowedRightsReachCallsThatAreOpen) {
  client::Watcher watcher = Must(app_->Watch(KeyRange::Prefix("seen/")));
  ASSERT_OK(app_->Get("seen/1"));
  std::string tokens = ReadFile(PathOf("tokens"));
  WriteFile(PathOf("tokens"), tokens.replace(tokens.find("seen/"), 4, "else"));
  ASSERT_THAT(Reload(), HasSubstr("reloaded"));

  Result<Changes> changes = watcher.Next();
  while (changes.ok()) changes = watcher.Next();
  EXPECT_ERROR(changes, kDenied);
  ASSERT_TRUE(Eventually([&] { return app_->Get("own/1").ok(); }));
  EXPECT_ERROR(app_->Get("seen/1"), kDenied);
}

TEST_F(Access, BadTokenFileIsRefusedByLineAndIsNotEchoed) {
  const std::string good = ReadFile(PathOf("tokens"));
  EXPECT_THAT(good, Not(HasSubstr(root_token_)));
  const std::string hash = R"(,"sha256":")" + std::string(64, 'a') + '"';
  const std::vector<std::pair<std::string, std::string>> cases = {
      {good + app_token_, "line 4: it is not a JSON object"},
      {good.substr(0, good.size() - 9), "line 3"},
      {good + good, "same hash"},
      {R"({"name":"a","sha256":")" + app_token_ + R"("})", "64 hexadecimal"},
      {R"({"name":"a b")" + hash + "}", "a name is"},
      {R"({"name":"a","raed":[])" + hash + "}", "a field other than"},
      {R"({"name":"a","read":[],"read":[""])" + hash + "}", "a field twice"},
      {std::string("\xff\xfe{\0", 4), "UTF-8"},
      {R"({"name":"a","read":"x")" + hash + "}", "list of prefixes"}};
  for (const auto& [text, cause] : cases) {
    WriteFile(PathOf("tokens"), text);
    EXPECT_THAT(Reload(), testing::AllOf(HasSubstr("kept the old"), HasSubstr(cause)));
  }
  WriteFile(PathOf("tokens"), good);
  EXPECT_THAT(Reload(""), HasSubstr("turning tokens on or off takes a restart"));
  EXPECT_OK(Connect({.token = app_token_})->Get("own/1"));
  EXPECT_ERROR(Connect()->Get("own/1"), Code::kUnauthenticated);
  EXPECT_EQ(Metric("baton_failed_reloads_total"), cases.size() + 1);
  EXPECT_THAT(server_->log(), Not(HasSubstr(app_token_)));

  // As Windows saves it.
  std::string saved = "\xef\xbb\xbf";
  for (const char c : good) saved += c == '\n' ? "\r\n\r\n" : std::string(1, c);
  WriteFile(PathOf("tokens"), saved);
  EXPECT_THAT(Reload(TokensSetting()), HasSubstr("reloaded"));
}

}  // namespace
}  // namespace baton
