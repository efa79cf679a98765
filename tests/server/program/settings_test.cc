// Reading the settings, reloading them, and draining.

#include <gmock/gmock.h>

#include <csignal>

#include "base/units.h"
#include "tests/server/server_fixture.h"
#include "tests/server/stock_client.h"

namespace baton {
namespace {

using testing::HasSubstr;
using Settings = ServerTest;

TEST_F(Settings, UnknownAndBadOnesAreRefusedByName) {
  EXPECT_THAT(Refusal({"--max-memroy", "1GiB"}), HasSubstr("--max-memroy"));
  EXPECT_THAT(Refusal({"--max-memory", "1MiB"}), HasSubstr("--max-memory: must be from 64MiB"));
  EXPECT_THAT(Refusal({"--max-value-size", "8MiB"}), HasSubstr("--max-value-size"));
  EXPECT_THAT(Refusal({"--max-connections=-1"}), HasSubstr("--max-connections"));
  EXPECT_THAT(Refusal({"--tls-key", "k"}), HasSubstr("--tls-key requires --tls-cert"));
  EXPECT_THAT(Refusal({}, {"BATON_LOCK_TIMEOUT=soon"}), HasSubstr("--lock-timeout"));
  EXPECT_THAT(Refusal({}, {"BATON_MAX_MEMROY=1GiB"}), HasSubstr("BATON_MAX_MEMROY"));
  EXPECT_EQ(Refusal({}, {"BATON_PORT=tcp://baton:7420", "BATON_TOKEN=x"}), "it started");
  WriteFile(PathOf("config"), "max-memroy = 1GiB\n");
  EXPECT_THAT(Refusal({"--config", PathOf("config")}), HasSubstr("max-memroy"));
}

TEST_F(Settings, HistoryIsADurationOrZeroOrNever) {
  for (const char* const age : {"90m", "0", "never"}) {
    EXPECT_EQ(Refusal({"--history", age}), "it started") << age;
  }
  EXPECT_THAT(Refusal({"--history", "always"}), HasSubstr("--history"));
}

TEST_F(Settings, SizesAreReloadedAndNamedWhenPassed) {
  Start();
  const auto db = Connect();
  const std::string long_key(100, 'k');
  ASSERT_OK(db->Put(long_key, "old"));
  const std::string big(5 * kMiB, 'v');
  EXPECT_ERROR(db->Put("k", big), Code::kTooLarge, "limit of 2MiB");

  ASSERT_THAT(Reload("max-value-size = 5MiB\nmax-key-size = 10\nmax-transaction-keys = 2\n"
                     "max-transaction-size = 6MiB\n"),
              HasSubstr("reloaded"));
  EXPECT_OK(db->Put("k", big));
  EXPECT_EQ(Must(db->Apply({{}, {Operation::Get("k")}})).results.at(0).value, big);
  EXPECT_ERROR(db->Put("eleven keys", ""), Code::kTooLarge, "limit of 10B");
  EXPECT_ERROR(db->Apply({{}, std::vector(3, Operation::Delete("k"))}), Code::kTooLarge,
               "limit of 2 keys");
  client::Transaction large = db->Begin();
  large.Put("a", big);
  EXPECT_ERROR(large.Write(Operation::Put("b", big)), Code::kTooLarge, "limit of 6MiB");

  // What was stored under the old limit is not lost.
  EXPECT_EQ(Shown(db->Get(long_key)), "old");
  EXPECT_OK(db->Delete(long_key));
}

TEST_F(Settings, TimesAreReloaded) {
  Start("lock-timeout = 1h\nidle-timeout = 1h\n");
  const auto db = Connect();
  client::Transaction holder = db->Begin({.lock_keys = {"held"}});
  ASSERT_OK(holder.Start());

  ASSERT_THAT(Reload("lock-timeout = 10ms\nidle-timeout = 10ms\nidempotency-ttl = 10ms\n"),
              HasSubstr("reloaded"));
  EXPECT_ERROR(db->Put("held", ""), Code::kLockTimeout);
  client::Transaction idler = db->Begin({.lock_keys = {"idle"}});
  ASSERT_OK(idler.Start());
  EXPECT_TRUE(Eventually([&] { return db->Put("idle", "").ok(); }));
  EXPECT_TRUE(
      Eventually([&] { return Must(db->Add("n", 1, {.idempotency_id = "id"})).value > 1; }));
  EXPECT_OK(holder.Commit());
}

TEST_F(Settings, BadFileChangesNothingAndFixedOnesAreNamed) {
  Start("max-key-size = 4\n");
  EXPECT_THAT(Reload("max-key-size = 8\nlock-timeout = never\n"),
              testing::AllOf(HasSubstr("kept the old"), HasSubstr("lock-timeout")));
  EXPECT_ERROR(Connect()->Put("fives", ""), Code::kTooLarge);

  EXPECT_THAT(Reload("max-key-size = 8\ndurability = none\n"), HasSubstr("reloaded"));
  EXPECT_TRUE(Logs("the change to --durability takes a restart"));
  EXPECT_OK(Connect()->Put("fives", ""));
  EXPECT_GT(Metric("baton_syncs_total"), 0);
}

TEST_F(Settings, DrainEndsWatchersAndWaitersAndSaysThatItIsNotReady) {
  Start("drain-timeout = 1h\nlock-timeout = 1h\n");
  const auto db = Connect();
  ASSERT_OK(db->Put("big", std::string(2 * kMiB, 'v')));
  client::Transaction holder = db->Begin({.lock_keys = {"k"}});
  ASSERT_OK(holder.Start());
  StockClient stock(server_->address());
  auto waiter = std::async(std::launch::async, [&stock, context = stock.NewContext()] {
    v1::WriteResponse written;
    return stock->Put(context, StockClient::Text<v1::PutRequest>("key:'k'"), &written);
  });
  const auto watch =
      stock->Watch(stock.NewContext(), StockClient::Text<v1::WatchRequest>("range {prefix:'w'}"));
  const auto deaf = stock->Exchange(stock.NewContext());
  deaf->Write(StockClient::Text<v1::RequestBatch>("requests {get {key:'big'}}"));
  ASSERT_TRUE(Eventually([&] {
    return Metric("baton_lock_waiters") == 1 && Metric("baton_watchers") == 1 &&
           Metric("baton_buffer_bytes") > kMiB;
  }));

  kill(server_->pid(), SIGTERM);
  for (v1::WatchResponse mark; watch->Read(&mark);) {
  }
  EXPECT_ERROR(StockClient::Outcome(watch->Finish()), Code::kUnavailable, "shutting down");
  // The holder goes too, and may pass on its lock first.
  EXPECT_THAT(waiter.get().error_code(), testing::AnyOf(grpc::UNAVAILABLE, grpc::OK));
  EXPECT_EQ(Http("/readyz").status, 503);
  EXPECT_EQ(Http("/livez").status, 200);

  // Only the reply that has not been taken keeps it running.
  v1::ResponseBatch late;
  EXPECT_TRUE(deaf->Read(&late));
  EXPECT_EQ(server_->Wait(), 0);
}

TEST_F(Settings, DrainHasADeadline) {
  Start("drain-timeout = 50ms\n");
  ASSERT_OK(Connect()->Put("big", std::string(2 * kMiB, 'v')));
  StockClient stock(server_->address());
  const auto deaf = stock->Exchange(stock.NewContext());
  deaf->Write(StockClient::Text<v1::RequestBatch>("requests {get {key:'big'}}"));
  ASSERT_TRUE(Eventually([&] { return Metric("baton_buffer_bytes") > kMiB; }));
  server_->Stop();
}

}  // namespace
}  // namespace baton
