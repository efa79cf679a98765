// However many of a connection's requests wait for locks, the holders are heard, other keys are
// served, and memory stays bounded.

#include <map>
#include <set>
#include <stop_token>
#include <thread>

#include "base/units.h"
#include "tests/server/server_fixture.h"
#include "tests/server/stock_client.h"

namespace baton {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kMemory = 128 * kMiB;
constexpr std::size_t kLargeBytes = 100'000;
constexpr int kBeyondTheShare = 600;  // Of large values.

class Waiting : public ServerTest {
 protected:
  void SetUp() override {
    Start("max-memory = 128MiB\nlock-timeout = 1h\n");
    db_ = Connect();
  }

  client::Transaction Holding(const Strings& keys) {
    client::Transaction holder = db_->Begin({.lock_keys = keys});
    EXPECT_OK(holder.Start());
    return holder;
  }

  std::vector<LaterCommit> Flood(int puts, const client::PutOptions& options = {}) {
    std::vector<LaterCommit> commits(puts);
    for (LaterCommit& commit : commits) db_->PutAsync("hot", large_, commit.callback(), options);
    return commits;
  }

  // On the same stream, and so behind all that has been sent.
  void ExpectOtherKeysAreServed() {
    EXPECT_OK(db_->Put("other", "v"));
    EXPECT_EQ(Shown(db_->Get("other")), "v");
  }

  void ExpectNothingIsLeft() const {
    EXPECT_TRUE(Eventually([this] {
      return Metric("baton_waiting_bytes") == 0 && Metric("baton_buffer_bytes") == 0;
    }));
  }

  void Send(StockClient::Stream& stream, const std::string& batch, std::uint64_t first_id,
            int puts) const {
    auto message = StockClient::Text<v1::RequestBatch>(batch);
    for (int i = 0; i < puts; ++i) {
      *message.add_requests() = LargePut(first_id + i);
      ASSERT_TRUE(stream.Write(message));
      message.Clear();
    }
  }

  v1::Request LargePut(std::uint64_t id) const {
    v1::Request request;
    request.set_id(id);
    request.mutable_put()->set_key("hot");
    request.mutable_put()->set_value(large_);
    return request;
  }

  const std::string large_ = std::string(kLargeBytes, 'v');
  std::unique_ptr<client::Client> db_;
};

TEST_F(Waiting, HolderIsHeardBehindMoreThanFitsInMemory) {
  client::Transaction holder = Holding({"hot"});
  std::vector<LaterCommit> puts(2000);
  for (LaterCommit& put : puts) {
    const OneShot counted{{}, {Operation::Put("hot", large_), Operation::Add("n", 1)}};
    db_->ApplyAsync(counted, [done = put.callback()](const Result<OneShotResult>& result) {
      done(result.ok() ? Result<Commit>(result->commit) : result.status());
    });
  }
  ExpectOtherKeysAreServed();
  EXPECT_FALSE(std::ranges::any_of(puts, &LaterCommit::ready));
  ExpectResidentWithin(kMemory);
  ASSERT_OK(holder.Commit());
  for (const LaterCommit& put : puts) ASSERT_OK(put.Get());
  EXPECT_EQ(Shown(db_->Get("n")), "2000");
  ExpectNothingIsLeft();
}

TEST_F(Waiting, CrowdOfSmallRequestsRunsOnceEach) {
  client::Transaction holder = Holding({"hot"});
  std::vector<Later<Result<client::Sum>>> sums(30'000);
  for (auto& sum : sums) db_->AddAsync("hot", 1, sum.callback());
  ExpectOtherKeysAreServed();
  ASSERT_OK(holder.Commit());
  for (const auto& sum : sums) ASSERT_OK(sum.Get());
  EXPECT_EQ(Shown(db_->Get("hot")), "30000");
  ExpectResidentWithin(kMemory);
}

TEST_F(Waiting, CrowdAtOneLockLeavesRoomAtAnother) {
  client::Transaction holder = Holding({"hot"});
  client::Transaction brief = Holding({"warm"});
  const std::vector<LaterCommit> puts = Flood(kBeyondTheShare);
  LaterCommit warm;
  db_->PutAsync("warm", large_, warm.callback());
  ASSERT_OK(brief.Commit());
  EXPECT_OK(warm.Get());
  ASSERT_OK(holder.Commit());
  for (const LaterCommit& put : puts) ASSERT_OK(put.Get());
}

TEST_F(Waiting, WritesSentBehindALockingReadKeepTheirOrder) {
  client::Transaction holder = Holding({"hot"});
  std::vector<client::Transaction> open;
  std::vector<LaterCommit> commits(300);
  for (LaterCommit& commit : commits) {
    client::Transaction& transaction = open.emplace_back(db_->Begin());
    transaction.GetAsync(
        "hot", [](const auto& /*read*/) {}, Locking::kWait);
    transaction.Put("hot", large_);
    transaction.Put("last", large_);
    transaction.Put("last", "small");
    transaction.Add("n", 1);
    transaction.CommitAsync(commit.callback());
  }
  ExpectOtherKeysAreServed();
  EXPECT_LT(Metric("baton_waiting_bytes"), 32 * kMiB);
  ASSERT_OK(holder.Commit());
  for (const LaterCommit& commit : commits) ASSERT_OK(commit.Get());
  EXPECT_EQ(Shown(db_->Get("n")), "300");
  EXPECT_EQ(Shown(db_->Get("last")), "small");
  EXPECT_EQ(Shown(db_->Get("hot")), large_);
  ExpectNothingIsLeft();
}

TEST_F(Waiting, ThousandsOfTransactionsOnOneKeyAllCommit) {
  client::Transaction holder = Holding({"hot"});
  std::vector<Later<client::RunResult>> runs(3000);
  const auto body = [](client::Transaction& transaction, const client::StatusCallback& finish) {
    transaction.GetAsync(
        "hot",
        [&transaction, finish](const Result<std::optional<Entry>>& read) {
          if (!read.ok()) return finish(read.status());
          transaction.Put("hot", std::to_string(*read ? std::stoi((*read)->value) + 1 : 1));
          finish({});
        },
        Locking::kWait);
    transaction.Put("note", "sent without waiting");
  };
  for (auto& run : runs) db_->RunAsync(body, run.callback());
  ExpectOtherKeysAreServed();
  ASSERT_OK(holder.Commit());
  for (const auto& run : runs) ASSERT_OK(run.Get().commit);
  EXPECT_EQ(Shown(db_->Get("hot")), "3000");
}

TEST_F(Waiting, ScansAndClearsThatWaitGiveUpTheirBuffers) {
  ASSERT_OK(db_->Put("hot/1", "v"));
  client::Transaction holder = Holding({"hot/1"});
  std::vector<client::Transaction> open;
  std::vector<Later<Result<Page>>> pages(30);
  std::vector<Later<Result<Tally>>> clears(30);
  for (auto& page : pages) {
    open.emplace_back(db_->Begin())
        .ScanPageAsync({.range = KeyRange::Prefix("hot/"), .locking = Locking::kWait},
                       page.callback());
    open.back().CommitAsync([](const auto& /*commit*/) {});
  }
  for (auto& clear : clears) db_->ClearAsync(KeyRange::Prefix("hot/"), clear.callback());
  ExpectOtherKeysAreServed();
  ASSERT_OK(holder.Commit());
  for (const auto& page : pages) ASSERT_OK(page.Get());
  std::uint64_t cleared = 0;
  for (const auto& clear : clears) {
    ASSERT_OK(clear.Get());
    cleared += clear.Get()->count;
  }
  EXPECT_EQ(cleared, 1);
}

TEST_F(Waiting, ReadsOfAnOverdueKeyDoNotShutOutItsHolder) {
  ASSERT_OK(db_->Put("hot", "v", {.ttl = 300ms}));
  client::Transaction holder = Holding({"hot"});
  std::this_thread::sleep_for(310ms);
  std::vector<LaterRead> reads(6000);
  for (LaterRead& read : reads) db_->GetAsync("hot", read.callback());
  ASSERT_OK(holder.Rollback());
  for (const LaterRead& read : reads) ASSERT_EQ(Shown(read.Get()), kAbsent);
}

TEST_F(Waiting, JobIsPutBehindWorkersThatWaitForIt) {
  std::vector<client::Transaction> workers;
  std::vector<LaterCommit> commits(100);
  for (LaterCommit& commit : commits) {
    client::Transaction& worker = workers.emplace_back(db_->Begin());
    worker.ScanPageAsync({.range = KeyRange::Prefix("job/"),
                          .limit = 1,
                          .locking = Locking::kSkipLocked,
                          .wait = kForever},
                         [](const auto& /*page*/) {});
    worker.Put("result", large_);
    worker.CommitAsync(commit.callback());
  }
  ASSERT_OK(db_->Put("job/1", "v"));
  for (const LaterCommit& commit : commits) ASSERT_OK(commit.Get());
}

TEST_F(Waiting, ShedRequestsTimeOutAndCanBeStopped) {
  client::Transaction holder = Holding({"hot"});
  const std::stop_source stop;
  const auto stopped = Flood(kBeyondTheShare, {.call = {.stop = stop.get_token()}});
  for (const LaterCommit& put : Flood(20, {.call = {.lock_timeout = 100ms}})) {
    EXPECT_ERROR(put.Get(), Code::kLockTimeout, "hot");
  }
  client::Transaction dropped = db_->Begin({.lock_keys = {"hot"}});
  for (int i = 0; i < 20; ++i) dropped.Put("k", large_);
  EXPECT_OK(dropped.Rollback());
  std::stop_source(stop).request_stop();
  for (const LaterCommit& put : stopped) EXPECT_ERROR(put.Get(), Code::kAborted);
  ExpectNothingIsLeft();
  ASSERT_OK(holder.Commit());
  EXPECT_EQ(Shown(db_->Get("hot")), kAbsent);
}

TEST_F(Waiting, LineTimesOutOnlyWhileItStandsStill) {
  client::Transaction holder = Holding({"hot"});
  Flood(kBeyondTheShare);  // These take the room for waiting.
  client::Transaction other = Holding({"warm", "still"});
  Reload("max-memory = 128MiB\nlock-timeout = 1s\n");
  LaterCommit stuck;
  db_->PutAsync("still", large_, stuck.callback());
  EXPECT_ERROR(stuck.Get(), Code::kLockTimeout, "still");

  // A client that takes two seconds to send again what it is asked for.
  constexpr std::size_t kPuts = 200;
  StockClient stock(server_->address());
  const auto stream = stock->Exchange(stock.NewContext());
  const auto put_of = [this](std::uint64_t id) {
    v1::Request put = LargePut(id);
    put.mutable_put()->set_key("warm");
    return put;
  };
  auto batch = StockClient::Text<v1::RequestBatch>("can_resend:true");
  for (std::uint64_t id = 1; id <= kPuts; ++id, batch.Clear()) {
    *batch.add_requests() = put_of(id);
    ASSERT_TRUE(stream->Write(batch));
  }
  ASSERT_OK(other.Commit());
  std::size_t answered = 0;
  for (v1::ResponseBatch answers; answered < kPuts && stream->Read(&answers);) {
    for (const v1::Response& one : answers.responses()) ASSERT_EQ(one.error().message(), "");
    answered += answers.responses_size();
    for (const std::uint64_t id : answers.resend()) {
      std::this_thread::sleep_for(10ms);
      *batch.add_resent() = put_of(id);
      ASSERT_TRUE(stream->Write(batch));
      batch.Clear();
    }
  }
  EXPECT_EQ(answered, kPuts);
}

TEST_F(Waiting, ClientThatGoesLeavesNoPlaces) {
  client::Transaction holder = Holding({"hot"});
  {
    const auto other = Connect();
    for (int i = 0; i < kBeyondTheShare; ++i) other->PutAsync("hot", large_, [](const auto&) {});
    client::Transaction queued = other->Begin({.lock_keys = {"hot"}});
    for (int i = 0; i < 20; ++i) queued.Put("k", large_);
    queued.CommitAsync([](const auto&) {});
    ASSERT_OK(other->Ping());
  }
  ExpectNothingIsLeft();
  ASSERT_OK(holder.Commit());
  EXPECT_EQ(Shown(db_->Get("k")), kAbsent);
}

TEST_F(Waiting, StockStreamQueuesItsShareAndIsToldOfTheRest) {
  StockClient stock(server_->address());
  const auto stream = stock->Exchange(stock.NewContext());
  ASSERT_TRUE(StockClient::Ask(*stream, "transaction:1 begin {lock_keys:'hot'}").has_write());
  Send(*stream, "", 1, kBeyondTheShare);
  // This one has no room for its put, so it cannot be left to wait.
  auto crowded = StockClient::Text<v1::RequestBatch>(
      "requests {id:1000 transaction:2 begin {lock_keys:'hot'}} requests {id:1001}"
      "requests {id:1002 transaction:2 commit {}} requests {id:1003 transaction:1 commit {}}");
  *crowded.mutable_requests(1) = LargePut(1001);
  crowded.mutable_requests(1)->set_transaction(2);
  crowded.mutable_requests(1)->mutable_put()->set_value(std::string(2 * kMiB, 'v'));
  ASSERT_TRUE(stream->Write(crowded));

  std::map<std::uint64_t, v1::ErrorCode> codes;
  for (v1::ResponseBatch batch; codes.size() < kBeyondTheShare + 4 && stream->Read(&batch);) {
    EXPECT_EQ(batch.resend_size(), 0);
    for (const v1::Response& one : batch.responses()) codes[one.id()] = one.error().code();
  }
  for (int id = 1; id <= 200; ++id) EXPECT_EQ(codes.at(id), v1::ERROR_CODE_UNSPECIFIED);
  EXPECT_EQ(codes.at(kBeyondTheShare), v1::ERROR_CODE_OVERLOADED);
  EXPECT_EQ(codes.at(1000), v1::ERROR_CODE_OVERLOADED);
  EXPECT_EQ(codes.at(1002), v1::ERROR_CODE_ABORTED);
  EXPECT_EQ(codes.at(1003), v1::ERROR_CODE_UNSPECIFIED);
}

TEST_F(Waiting, UnaryCallsDoNotShutOutAHolderOnTheirConnection) {
  db_ = std::make_unique<client::Client>(
      client::ClientOptions{.address = server_->address(), .connections = 1, .unary = true});
  client::Transaction holder = Holding({"hot"});
  const std::vector<LaterCommit> puts = Flood(150);
  ASSERT_TRUE(Eventually([this] { return Metric("baton_lock_waiters") == 150; }));
  ExpectOtherKeysAreServed();
  ASSERT_OK(holder.Commit());
  for (const LaterCommit& put : puts) ASSERT_OK(put.Get());
}

TEST_F(Waiting, HolderIsHeardWhileAnotherStreamHasTheBuffers) {
  ASSERT_OK(db_->Put("small", std::string(500, 'v')));
  StockClient stock(server_->address());
  const auto holder = stock->Exchange(stock.NewContext());
  ASSERT_TRUE(StockClient::Ask(*holder, "transaction:1 begin {lock_keys:'hot'}").has_write());
  const auto deaf = stock->Exchange(stock.NewContext());
  v1::RequestBatch gets;
  for (int i = 0; i < 20'000; ++i) gets.add_requests()->mutable_get()->set_key("small");
  ASSERT_TRUE(deaf->Write(gets));
  ASSERT_TRUE(Eventually([this] { return Metric("baton_buffer_bytes") >= 4 * kMiB; }));
  for (int i = 0; i < 3; ++i) {
    ASSERT_TRUE(StockClient::Ask(*holder, "transaction:1 add {key:'hot' delta:1}").has_add());
  }
  ASSERT_TRUE(StockClient::Ask(*holder, "transaction:1 commit {}").has_write());

  // It was not heard because the other was cut off.
  int answered = 0;
  for (v1::ResponseBatch batch; answered < 20'000 && deaf->Read(&batch);) {
    answered += batch.responses_size();
  }
  EXPECT_EQ(answered, 20'000);
}

TEST_F(Waiting, ResentRequestMustBeTheSameAndRunsOnce) {
  client::Transaction holder = Holding({"hot"});
  StockClient stock(server_->address());
  const auto stream = stock->Exchange(stock.NewContext());
  Send(*stream, "can_resend:true", 1, kBeyondTheShare);
  v1::ResponseBatch asked;
  ASSERT_TRUE(stream->Read(&asked));
  ASSERT_GT(asked.resend_size(), 0);
  const std::uint64_t id = asked.resend(0);

  v1::RequestBatch again;
  *again.add_resent() = LargePut(id);
  again.mutable_resent(0)->mutable_put()->set_key("another");
  *again.add_resent() = LargePut(id);
  *again.add_resent() = LargePut(1);  // Which was never shed.
  ASSERT_TRUE(stream->Write(again));
  stream->WritesDone();
  ASSERT_TRUE(Eventually([&] { return Metric("baton_lock_waiters") == id - 1; }));
  ASSERT_OK(holder.Commit());

  std::map<std::uint64_t, v1::ErrorCode> codes;
  for (v1::ResponseBatch batch; stream->Read(&batch);) {
    for (const v1::Response& one : batch.responses()) {
      EXPECT_TRUE(codes.emplace(one.id(), one.error().code()).second);
    }
  }
  EXPECT_EQ(codes.size(), kBeyondTheShare);
  EXPECT_EQ(codes.at(1), v1::ERROR_CODE_UNSPECIFIED);
  EXPECT_EQ(codes.at(id), v1::ERROR_CODE_INVALID_ARGUMENT);
  EXPECT_EQ(codes.at(id + 1), v1::ERROR_CODE_ABORTED);
  EXPECT_EQ(Shown(db_->Get("another")), kAbsent);
}

TEST_F(Waiting, RequestThatWasRefusedStaysSoWhenItIsResent) {
  client::Transaction holder = Holding({"hot"});
  StockClient stock(server_->address());
  const auto stream = stock->Exchange(stock.NewContext());
  std::map<std::uint64_t, v1::Request> sent;
  for (std::uint64_t id = 1; id <= kBeyondTheShare; ++id) sent[id] = LargePut(id);
  for (auto& [id, request] : sent) request.set_transaction(1);
  sent[1].mutable_begin()->add_lock_keys("hot");
  v1::BeginRequest& second_begin = *sent[kBeyondTheShare - 1].mutable_begin();
  for (int i = 0; i < 12; ++i) second_begin.add_lock_keys(Numbered(std::string(9000, 'k'), i));
  sent[kBeyondTheShare].mutable_commit();
  for (const auto& [id, request] : sent) {
    v1::RequestBatch batch;
    batch.set_can_resend(true);
    *batch.add_requests() = request;
    ASSERT_TRUE(stream->Write(batch));
  }
  ASSERT_FALSE(StockClient::Ask(*stream, "id:9999 get { key:'other' }").has_error());
  ASSERT_OK(holder.Commit());

  std::map<std::uint64_t, v1::ErrorCode> codes;
  for (v1::ResponseBatch batch; codes.size() < sent.size() && stream->Read(&batch);) {
    for (const v1::Response& one : batch.responses()) codes[one.id()] = one.error().code();
    v1::RequestBatch again;
    for (int i = batch.resend_size(); i > 0; --i) {
      *again.add_resent() = sent.at(batch.resend(i - 1));
    }
    ASSERT_TRUE(again.resent().empty() || stream->Write(again));
  }
  EXPECT_EQ(codes.at(kBeyondTheShare - 1), v1::ERROR_CODE_INVALID_ARGUMENT);
  EXPECT_EQ(codes.at(kBeyondTheShare), v1::ERROR_CODE_ABORTED);
  stock.CancelAll();
}

TEST_F(Waiting, EachInterruptFindsItsOwnRequest) {
  client::Transaction holder = Holding({"hot"});
  StockClient stock(server_->address());
  const auto stream = stock->Exchange(stock.NewContext());
  constexpr int kWaiters = 4000;
  v1::RequestBatch batch;
  for (int id = 1; id <= kWaiters; ++id) {
    v1::Request& request = *batch.add_requests() = StockClient::Text<v1::Request>(
        id % 4 < 2 ? "add {key:'hot' delta:1}" : "begin {lock_keys:'hot'}");
    request.set_id(id);
    if (request.has_begin()) request.set_transaction(id);
  }
  for (int id = kWaiters; id > 0; id -= 2) batch.add_requests()->mutable_interrupt()->set_id(id);
  ASSERT_TRUE(stream->Write(batch));

  std::set<std::uint64_t> ended;
  for (v1::ResponseBatch answers; ended.size() < kWaiters / 2 && stream->Read(&answers);) {
    for (const v1::Response& one : answers.responses()) {
      if (one.id() == 0) continue;
      EXPECT_EQ(one.id() % 2, 0);
      EXPECT_EQ(one.error().code(), v1::ERROR_CODE_ABORTED);
      ended.insert(one.id());
    }
  }
  EXPECT_EQ(Metric("baton_lock_waiters"), kWaiters / 2);
}

TEST_F(Waiting, CallsDeadlineEndsALockWaitWithLockTimeout) {
  client::Transaction holder = Holding({"hot"});
  StockClient stock(server_->address());
  const auto in_two_seconds = [&stock] {
    grpc::ClientContext* const context = stock.NewContext();
    context->set_deadline(std::chrono::system_clock::now() + 2s);
    return context;
  };
  const auto transact = stock->Transact(in_two_seconds());
  ASSERT_TRUE(transact->Write(StockClient::Text<v1::Request>("add {key:'hot' delta:1}")));
  ASSERT_TRUE(transact->Write(StockClient::Text<v1::Request>("commit {}")));
  Later<Status> transacted;
  const std::jthread reader([&] {
    for (v1::Response response; transact->Read(&response);) {
    }
    transacted.callback()(StockClient::Outcome(transact->Finish()));
  });

  v1::AddResponse sum;
  const auto add = StockClient::Text<v1::AddRequest>("key:'hot' delta:1");
  EXPECT_ERROR(StockClient::Outcome(stock->Add(in_two_seconds(), add, &sum)), Code::kLockTimeout,
               "held by");
  EXPECT_ERROR(transacted.Get(), Code::kLockTimeout);
  ASSERT_OK(holder.Commit());
  EXPECT_EQ(Shown(db_->Get("hot")), kAbsent);
}

}  // namespace
}  // namespace baton
