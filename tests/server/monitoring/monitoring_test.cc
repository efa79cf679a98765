// The HTTP port and the log.

#include <gmock/gmock.h>

#include <list>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "base/units.h"
#include "tests/server/raw_socket.h"
#include "tests/server/server_fixture.h"
#include "tests/server/stock_client.h"

namespace baton {
namespace {

using testing::HasSubstr;
using testing::Not;
using Monitoring = ServerTest;

TEST_F(Monitoring, MetricsCountWhatHappenedAndNameNoKey) {
  Start();
  const auto db = Connect();
  ASSERT_OK(db->Put("private", "x"));
  EXPECT_ERROR(db->Add("private", 1), Code::kNotANumber);
  client::Transaction loser = db->Begin();
  ASSERT_OK(loser.Get("private"));
  client::Transaction winner = db->Begin({.lock_keys = {"private"}});
  ASSERT_OK(winner.Start());
  LaterCommit waiter;
  db->PutAsync("private", "y", waiter.callback());
  EXPECT_TRUE(Eventually([this] { return Metric("baton_longest_lock_queue") == 1; }));
  ASSERT_OK(winner.Commit());
  ASSERT_OK(waiter.Get());
  EXPECT_TRUE(Eventually([this] { return Metric("baton_oldest_snapshot_seconds") > 0; }));
  loser.Put("private", "z");
  EXPECT_ERROR(loser.Commit(), Code::kConflict);
  client::Transaction dropped = db->Begin();
  ASSERT_OK(dropped.Start());
  ASSERT_OK(dropped.Rollback());

  for (const std::string outcome : {"COMMITTED", "CONFLICT", "ROLLED_BACK"}) {
    EXPECT_EQ(Metric("baton_ended_transactions_total{outcome=\"" + outcome + "\"}"), 1) << outcome;
  }
  EXPECT_EQ(Metric(R"(baton_errors_total{code="NOT_A_NUMBER"})"), 1);
  EXPECT_EQ(Metric(R"(baton_request_duration_seconds_bucket{operation="put",le="+Inf"})"), 2);
  EXPECT_EQ(Metric(R"(baton_request_duration_seconds_bucket{operation="commit",le="+Inf"})"), 2);
  EXPECT_GT(Metric(R"(baton_request_duration_seconds_sum{operation="put"})"), 0);
  EXPECT_EQ(Metric(R"(baton_waits_total{kind="key lock"})"), 1);
  EXPECT_EQ(Metric("baton_commits_total"), 2);
  EXPECT_EQ(Metric("baton_connections"), 1);
  EXPECT_TRUE(Eventually([this] { return Metric("baton_oldest_snapshot_seconds") == 0; }));
  EXPECT_THAT(Http("/metrics").body, Not(HasSubstr("private")));
}

TEST_F(Monitoring, HttpAnswersProbesWhateverElseComes) {
  Start();
  std::list<RawSocket> silent;
  for (int i = 0; i < 40; ++i) silent.emplace_back(http_address());
  const RawSocket garbage(http_address());
  garbage.Send("\x16\x03\x01 hello\r\n\r\n");
  EXPECT_THAT(garbage.ReadToEnd(), HasSubstr("400"));
  const RawSocket long_trailer(http_address());
  long_trailer.Send("GET /livez HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX: " +
                    std::string(66'000, 'a') + "\r\n\r\n");
  EXPECT_THAT(long_trailer.ReadToEnd(), HasSubstr("400"));

  EXPECT_EQ(Http("/readyz?verbose").body, "ready\n");
  EXPECT_EQ(Http("/livez").status, 200);
  EXPECT_EQ(Http("/metrics", "HEAD").body, "");
  EXPECT_EQ(Http("/metrics", "DELETE").status, 405);
  EXPECT_EQ(Http("/").status, 404);
}

TEST_F(Monitoring, ListingShowsThatATransactionIsStrict) {
  Start();
  StockClient stock(server_->address());
  const auto stream = stock->Exchange(stock.NewContext());
  ASSERT_TRUE(StockClient::Ask(*stream, "transaction:1 begin {strict:true}").has_write());
  EXPECT_EQ(Must(Connect()->admin().Transactions()).transactions.at(0).mode, "serializable strict");
}

class SlowTransactions : public ServerTest {
 protected:
  // Leaves one slow transaction and one slow failure in the log.
  void Run(const std::string& format) {
    Start("slow-transaction = 300ms\nlock-timeout = 300ms\nlog-format = " + format + "\n" +
          TokensSetting());
    const auto db = Connect({.token = token_});
    const std::string key = "a\n\"\xff\x1b";
    client::Transaction holder = db->Begin({.lock_keys = {key}});
    ASSERT_OK(holder.Write(Operation::Put(key, "confidential")));
    EXPECT_ERROR(db->Put(key, "confidential"), Code::kLockTimeout);
    ASSERT_OK(holder.Rollback());
    ASSERT_TRUE(Logs("ROLLED_BACK"));
    EXPECT_THAT(server_->log(), Not(testing::AnyOf(HasSubstr("confidential"), HasSubstr(token_))));
  }

  const std::string token_ = IssueToken("app", {"--write", ""});
};

TEST_F(SlowTransactions, NameTheirKeyAlsoOnceTheyHaveLostIt) {
  Start("slow-transaction = 40ms\nlock-timeout = 1h\n");
  const auto db = Connect();
  ASSERT_OK(db->Put("job/scanned", ""));
  client::Transaction idle = db->Begin({.idle_timeout = std::chrono::milliseconds(50)});
  ASSERT_OK(idle.Scan({.range = KeyRange::Prefix("job/"), .locking = Locking::kWait}));
  ASSERT_TRUE(Eventually([&] { return Must(db->admin().Locks()).locks.empty(); }));

  client::Transaction holder = db->Begin({.lock_keys = {"held"}});
  ASSERT_OK(holder.Start());
  client::Transaction writer = db->Begin();
  ASSERT_OK(writer.Write(Operation::Put("written", "")));
  for (const auto& open : Must(db->admin().Transactions()).transactions) {
    ASSERT_OK(db->admin().Cancel(open.id));
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(40));
  for (client::Transaction* const lost : {&idle, &holder, &writer}) {
    EXPECT_ERROR(lost->Commit(), Code::kAborted);
  }
  for (const std::string key : {"job/scanned", "held", "written"}) {
    ASSERT_TRUE(Eventually([&] {
      return testing::Value(server_->log(),
                            testing::ContainsRegex("\"ABORTED\" [^\n]* key=\"" + key));
    })) << key
        << " in " << server_->log();
  }
}

TEST_F(SlowTransactions, AreLoggedAsTextWithTheirKeysEscaped) {
  Run("text");
  EXPECT_THAT(server_->log(), HasSubstr(R"(slow transaction kind="put")"));
  EXPECT_THAT(server_->log(), HasSubstr(R"( key="a\n\"\xff\x1b" principal="app")"));
}

TEST_F(SlowTransactions, AreLoggedAsJsonLikeEveryOtherLine) {
  Run("json");
  Strings outcomes;
  std::istringstream log(server_->log());
  for (std::string line; std::getline(log, line);) {
    const auto entry = nlohmann::json::parse(line);
    ASSERT_TRUE(entry.contains("time") && entry.contains("level")) << line;
    if (entry.at("message") != "slow transaction") continue;
    outcomes.push_back(entry.at("outcome"));
    EXPECT_EQ(entry.at("key"), R"(a\n\"\xff\x1b)");
    EXPECT_GE(entry.at("ms"), 300);
  }
  EXPECT_EQ(outcomes, (Strings{"LOCK_TIMEOUT", "ROLLED_BACK"}));
}

}  // namespace
}  // namespace baton
