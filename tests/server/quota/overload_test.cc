// One greedy client must not hurt the others, and an operator must always get through.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <list>

#include "base/units.h"
#include "tests/server/raw_socket.h"
#include "tests/server/server_fixture.h"
#include "tests/server/stock_client.h"

namespace baton {
namespace {

class Overload : public ServerTest {
 protected:
  void ExpectOthersAreServed() const {
    const auto other = Connect();
    client::Transaction transaction = other->Begin();
    transaction.Add("n", 1);
    EXPECT_OK(transaction.Commit());
    EXPECT_OK(other->admin().Transactions());
  }

  bool Reaches(const std::string& metric, double value) const {
    return Eventually([&] { return Metric(metric) == value; });
  }

  static v1::RequestBatch Repeated(const std::string& request, int times) {
    v1::RequestBatch batch;
    const auto one = StockClient::Text<v1::Request>(request);
    for (int i = 0; i < times; ++i) *batch.add_requests() = one;
    return batch;
  }
};

TEST_F(Overload, ConnectionBeyondTheLimitIsToldSoAndCanStillAdminister) {
  Start("max-connections = 2\n");
  auto first = Connect();
  const auto second = Connect();
  ASSERT_OK(first->Ping());
  ASSERT_OK(second->Ping());
  EXPECT_ERROR(Connect()->Put("k", "v"), Code::kOverloaded, "limit of 2 connections");

  // Not even a crowd of others keeps the operator out.
  std::list<RawSocket> crowd;
  for (int i = 0; i < 100; ++i) crowd.emplace_back(server_->address());
  EXPECT_TRUE(Eventually([this] { return Connect()->admin().GetStatus().ok(); }));
  EXPECT_LE(Metric("baton_connections"), 2 + 32);
  EXPECT_EQ(Shown(second->Get("k")), kAbsent);

  crowd.clear();
  first.reset();
  EXPECT_TRUE(Eventually([this] { return Connect()->Put("k", "v").ok(); }));
}

TEST_F(Overload, AcceptsAgainAfterRunningOutOfDescriptors) {
  if (kSanitized) GTEST_SKIP() << "the sanitizer needs a pipe to check a type, and fails without";
  Start();
  const auto early = Connect();
  ASSERT_OK(early->Put("k", "v"));
  rlimit files{};
  ASSERT_EQ(prlimit(server_->pid(), RLIMIT_NOFILE, nullptr, &files), 0);
  files.rlim_cur = 100;
  ASSERT_EQ(prlimit(server_->pid(), RLIMIT_NOFILE, &files, nullptr), 0);

  std::list<RawSocket> crowd;
  for (int i = 0; i < 120; ++i) crowd.emplace_back(server_->address());
  ASSERT_TRUE(Logs("Too many open files"));
  crowd.clear();
  EXPECT_EQ(Shown(Connect()->Get("k")), "v");
  EXPECT_OK(early->Put("k", "w"));
}

TEST_F(Overload, EndlessTransactionsStopAtHalfTheLimit) {
  Start("max-transactions = 100\n");
  const auto greedy = Connect();
  std::vector<client::Transaction> open;
  Status status;
  while (status.ok()) status = open.emplace_back(greedy->Begin()).Start().status();
  EXPECT_ERROR(status, Code::kOverloaded, "limit of 100 open transactions");
  EXPECT_EQ(open.size(), 51);
  ExpectOthersAreServed();
  open.clear();
  EXPECT_TRUE(Reaches("baton_transactions", 0));
}

TEST_F(Overload, EndlessStreamsStopAtHalfTheLimit) {
  Start("max-calls = 20\n");
  StockClient greedy(server_->address());
  std::vector<std::unique_ptr<grpc::ClientReader<v1::WatchResponse>>> watches;
  const auto request = StockClient::Text<v1::WatchRequest>("range {prefix:'w'}");
  for (v1::WatchResponse mark;
       watches.emplace_back(greedy->Watch(greedy.NewContext(), request))->Read(&mark);) {
  }
  EXPECT_ERROR(StockClient::Outcome(watches.back()->Finish()), Code::kOverloaded,
               "limit of 20 calls");
  EXPECT_EQ(watches.size(), 11);
  ExpectOthersAreServed();
  greedy.CancelAll();
  EXPECT_TRUE(Reaches("baton_calls", 0));
}

TEST_F(Overload, ClientThatNeverReadsIsHeldBackAndLosesNothing) {
  Start("max-memory = 128MiB\n");
  ASSERT_OK(Connect()->Put("big", std::string(256 * kKiB, 'v')));
  StockClient deaf(server_->address());
  const auto stream = deaf->Exchange(deaf.NewContext());
  constexpr int kGets = 1000;  // Twice the memory limit.
  ASSERT_TRUE(stream->Write(Repeated("get {key:'big'}", kGets)));
  ASSERT_TRUE(Eventually([this] { return Metric("baton_buffer_bytes") >= 4 * kMiB; }));
  ExpectOthersAreServed();
  EXPECT_LT(Metric("baton_buffer_bytes"), 5 * kMiB);

  int answered = 0;
  for (v1::ResponseBatch batch; answered < kGets && stream->Read(&batch);) {
    for (const v1::Response& response : batch.responses()) answered += response.has_get() ? 1 : 0;
  }
  EXPECT_EQ(answered, kGets);
  EXPECT_TRUE(Reaches("baton_buffer_bytes", 0));
}

TEST_F(Overload, IdleStreamsKeepNothingOfTheirLastRequests) {
  Start("max-memory = 128MiB\n");
  StockClient client(server_->address());
  v1::RequestBatch batch;
  batch.add_requests()->mutable_get()->set_key(std::string(4 * kMiB, 'k'));
  std::vector<std::unique_ptr<StockClient::Stream>> streams(30);
  for (auto& stream : streams) {
    stream = client->Exchange(client.NewContext());
    v1::ResponseBatch responses;
    ASSERT_TRUE(stream->Write(batch) && stream->Read(&responses));
    EXPECT_EQ(responses.responses(0).error().code(), v1::ERROR_CODE_TOO_LARGE);
  }
  EXPECT_TRUE(Eventually([this] { return Metric("baton_memory_bytes") < 100 * kMiB; }));
}

TEST_F(Overload, FloodOfWaitersQueuesOutsideTheBuffers) {
  Start("max-memory = 128MiB\nlock-timeout = 1h\n");
  const auto db = Connect();
  client::Transaction holder = db->Begin({.lock_keys = {"hot"}});
  ASSERT_OK(holder.Start());
  StockClient flooder(server_->address());
  const auto stream = flooder->Exchange(flooder.NewContext());
  constexpr int kAdds = 10'000;
  ASSERT_TRUE(stream->Write(Repeated("add {key:'hot' delta:1}", kAdds)));
  ASSERT_TRUE(Reaches("baton_lock_waiters", kAdds));
  ExpectOthersAreServed();
  EXPECT_TRUE(Reaches("baton_buffer_bytes", 0));
  ExpectResidentWithin(128 * kMiB);

  ASSERT_OK(holder.Commit());
  EXPECT_TRUE(Eventually([&] { return Shown(db->Get("hot")) == std::to_string(kAdds); }));
}

TEST_F(Overload, CrowdThatNeverReadsIsCutOffOnceItHasAllTheBuffers) {
  Start("max-memory = 128MiB\n");
  ASSERT_OK(Connect()->Put("big", std::string(2 * kMiB, 'v')));
  std::list<StockClient> crowd;
  std::vector<std::unique_ptr<StockClient::Stream>> streams;
  for (int i = 0; i < 5; ++i) {
    StockClient& deaf = crowd.emplace_back(server_->address());
    streams.push_back(deaf->Exchange(deaf.NewContext()));
    ASSERT_TRUE(StockClient::Ask(*streams.back(), "ping {}").has_done());
  }
  for (const auto& stream : streams) stream->Write(Repeated("get {key:'big'}", 1));
  ASSERT_TRUE(Eventually([this] { return Metric("baton_buffer_bytes") >= 8 * kMiB; }));
  EXPECT_OK(Connect()->admin().GetStatus());
  ExpectOthersAreServed();
  EXPECT_TRUE(Eventually([this] { return Metric("baton_calls") < 5; }));
}

TEST_F(Overload, OneWriteIsNotMultipliedByWatchesThatNeverRead) {
  Start("max-memory = 128MiB\n");
  StockClient deaf(server_->address());
  std::vector<std::unique_ptr<grpc::ClientReader<v1::WatchResponse>>> watches(100);
  for (auto& watch : watches) watch = deaf->Watch(deaf.NewContext(), {});
  ASSERT_TRUE(Reaches("baton_watchers", 100));
  ASSERT_OK(Connect()->Put("big", std::string(2 * kMiB, 'v')));
  ASSERT_TRUE(Eventually([this] { return Metric("baton_buffer_bytes") >= 4 * kMiB; }));
  ExpectOthersAreServed();
  // Those that are in the others' way are cut off.
  EXPECT_TRUE(Eventually([this] { return Metric("baton_watchers") < 100; }));
  ExpectResidentWithin(128 * kMiB);
}

TEST_F(Overload, OneValueIsNotMultipliedByUnaryCallsThatWaitTogether) {
  Start("max-memory = 128MiB\nlock-timeout = 1h\n");
  const auto db = Connect();
  client::Transaction holder = db->Begin({.lock_keys = {"big"}});
  ASSERT_OK(holder.Write(Operation::Put("big", std::string(2 * kMiB, 'v'))));
  client::Client unary({.address = server_->address(), .connections = 1, .unary = true});
  std::vector<Later<Result<OneShotResult>>> answers(100);
  for (auto& answer : answers) unary.ApplyAsync({{}, {Operation::Get("big")}}, answer.callback());
  ASSERT_TRUE(Reaches("baton_lock_waiters", 100));
  ASSERT_OK(holder.Commit());
  for (const auto& answer : answers) EXPECT_OK(answer.Get());
  ExpectResidentWithin(128 * kMiB);
}

TEST_F(Overload, ScansOfManyTransactionsTakeTurns) {
  Start("max-memory = 128MiB\n");
  const auto db = Connect();
  for (int batch = 0; batch < 10; ++batch) {
    OneShot load;
    for (int i = 0; i < 500; ++i) {
      load.operations.push_back(
          Operation::Put(Numbered("k", batch * 500 + i), std::string(150, 'v')));
    }
    ASSERT_OK(db->Apply(load));
  }
  std::vector<client::Transaction> readers;
  std::vector<Later<Result<Page>>> pages(kSanitized ? 20 : 200);
  for (auto& page : pages) readers.emplace_back(db->Begin()).ScanPageAsync({}, page.callback());
  for (const auto& page : pages) EXPECT_OK(page.Get());
  ExpectResidentWithin(128 * kMiB);
}

TEST_F(Overload, OneValueIsNotMultipliedByReadsThatWait) {
  Start("max-memory = 128MiB\nlock-timeout = 1h\n");
  const auto db = Connect();
  ASSERT_OK(db->Put("big", std::string(kMiB, 'v')));
  std::vector<client::Transaction> open;
  std::vector<Later<Result<Page>>> pages(150);
  const auto start_all = [&](client::Client& client, const TransactionOptions& options,
                             Locking locking) {
    for (auto& page : pages) {
      page = {};
      open.emplace_back(client.Begin(options))
          .ScanPageAsync({.limit = 1, .locking = locking}, page.callback());
    }
  };
  const auto greedy = Connect();
  start_all(*greedy, {.read_only = true, .deferrable = true}, Locking::kNone);
  for (const auto& page : pages) EXPECT_OK(page.Get());

  client::Transaction holder = db->Begin({.lock_keys = {"big"}});
  ASSERT_OK(holder.Start());
  start_all(*greedy, {}, Locking::kWait);
  EXPECT_ERROR(pages.back().Get(), Code::kOutOfMemory, "this connection's open transactions");
  ExpectResidentWithin(128 * kMiB);
  open.clear();
}

TEST_F(Overload, RequestsParkedOnManyStreamsLeaveRoomForOthers) {
  Start("max-memory = 128MiB\n");
  StockClient greedy(server_->address());
  std::vector<std::unique_ptr<StockClient::Stream>> streams(12);
  for (auto& stream : streams) {
    stream = greedy->Exchange(greedy.NewContext());
    ASSERT_TRUE(StockClient::Ask(*stream, "transaction:1 begin {}").has_write());
    stream->Write(Repeated(
        "transaction:1 scan {range {prefix:'job'} locking:LOCKING_SKIP_LOCKED wait_ms:3600000}",
        1));
  }
  v1::RequestBatch put = Repeated("transaction:1 put {key:'k'}", 1);
  put.mutable_requests(0)->mutable_put()->set_value(std::string(2 * kMiB, 'v'));
  for (auto& stream : streams) stream->Write(put);
  ASSERT_TRUE(Eventually([this] { return Metric("baton_waiting_bytes") >= 4 * kMiB; }));
  ExpectOthersAreServed();
}

TEST_F(Overload, RequestsThatWouldSwellAreRefusedBeforeTheyDo) {
  Start("max-memory = 128MiB\n");
  StockClient stock(server_->address());
  v1::ApplyRequest gets;
  for (int i = 0; i < (kSanitized ? 400'000 : 900'000); ++i) {
    gets.add_operations()->mutable_get()->set_key("k");
  }
  v1::ApplyResponse applied;
  EXPECT_ERROR(StockClient::Outcome(stock->Apply(stock.NewContext(), gets, &applied)),
               Code::kOutOfMemory);

  v1::PutRequest zeros;
  zeros.set_value(std::string(200 * kMiB, '\0'));
  grpc::ClientContext* const compressed = stock.NewContext();
  compressed->set_compression_algorithm(GRPC_COMPRESS_GZIP);
  v1::WriteResponse written;
  EXPECT_ERROR(StockClient::Outcome(stock->Put(compressed, zeros, &written)), Code::kTooLarge,
               "inflates");

  v1::WatchRequest watch;
  watch.mutable_range()->set_prefix(std::string(kMiB, 'k'));
  EXPECT_ERROR(StockClient::Outcome(stock->Watch(stock.NewContext(), watch)->Finish()),
               Code::kTooLarge, "this call's limit");
  ExpectResidentWithin(128 * kMiB);
}

TEST_F(Overload, RequestsSentBehindARefusedBeginAreToldWhy) {
  Start("max-transactions = 1\n");
  StockClient stock(server_->address());
  const auto stream = stock->Exchange(stock.NewContext());
  ASSERT_TRUE(StockClient::Ask(*stream, "transaction:1 begin {}").has_write());
  EXPECT_EQ(StockClient::Ask(*stream, "transaction:2 begin {}").error().code(),
            v1::ERROR_CODE_OVERLOADED);
  const v1::Error echo = StockClient::Ask(*stream, "transaction:2 commit {}").error();
  EXPECT_EQ(echo.code(), v1::ERROR_CODE_ABORTED);
  EXPECT_THAT(echo.message(), testing::HasSubstr("max-transactions"));
}

// Order rather than time: the read is sent after the long request, and answered before it.
TEST_F(Overload, PointReadPassesALongRequestOnItsOwnStream) {
  Start();
  StockClient stock(server_->address());
  const auto stream = stock->Exchange(stock.NewContext());
  v1::RequestBatch load;
  v1::ApplyRequest& apply = *load.add_requests()->mutable_apply();
  for (int i = 0; i < 20'000; ++i) apply.add_operations()->mutable_put()->set_key(Numbered("k", i));

  for (v1::RequestBatch batch : {load, Repeated("count {}", 1), Repeated("clear {all:true}", 1)}) {
    *batch.add_requests() = StockClient::Text<v1::Request>("id:1 get {key:'other'}");
    ASSERT_TRUE(stream->Write(batch));
    v1::ResponseBatch answers;
    ASSERT_TRUE(stream->Read(&answers));
    ASSERT_EQ(answers.responses_size(), 1);
    EXPECT_EQ(answers.responses(0).id(), 1);
    ASSERT_TRUE(stream->Read(&answers));
    EXPECT_FALSE(answers.responses(0).has_error());
  }
}

}  // namespace
}  // namespace baton
