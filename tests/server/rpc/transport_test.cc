// What gRPC carries and holds for the server: headers, compressed messages, calls without their
// message, and replies that nobody takes.

#include <grpcpp/generic/generic_stub.h>

#include <future>
#include <list>
#include <thread>

#include "base/units.h"
#include "tests/server/server_fixture.h"
#include "tests/server/stock_client.h"

namespace baton {
namespace {

class Transport : public ServerTest {
 protected:
  static Status Put(StockClient& stock, grpc::ClientContext* context, const std::string& value) {
    v1::PutRequest put;
    put.set_key("k");
    put.set_value(value);
    v1::WriteResponse written;
    return StockClient::Outcome(stock->Put(context, put, &written));
  }

  // Starts calls that never send a message, and gives the statuses that they end with.
  std::vector<grpc::Status> SilentCalls(const std::string& method, int count) const {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    grpc::GenericStub stub(grpc::CreateCustomChannel(
        server_->address(), grpc::InsecureChannelCredentials(), arguments));
    grpc::CompletionQueue queue;
    std::vector<grpc::ClientContext> contexts(count);
    std::vector<std::unique_ptr<grpc::GenericClientAsyncReaderWriter>> calls;
    std::vector<grpc::Status> statuses(count);
    for (int i = 0; i < count; ++i) {
      contexts[i].set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(30));
      calls.push_back(stub.PrepareCall(&contexts[i], method, &queue));
      calls.back()->StartCall(&queue);
      calls.back()->Finish(&statuses[i], &queue);
    }
    void* tag = nullptr;
    bool ok = false;
    for (int events = 0; events < 2 * count; ++events) queue.Next(&tag, &ok);
    return statuses;
  }

  // Each of many connections sends these, and takes no reply.
  void ExpectDeafCrowdIsBounded(const std::string& batch) {
    std::list<StockClient> crowd;
    std::vector<std::unique_ptr<StockClient::Stream>> streams;
    for (int i = 0; i < 100; ++i) {
      StockClient& deaf = crowd.emplace_back(server_->address());
      streams.push_back(deaf->Exchange(deaf.NewContext()));
      ASSERT_TRUE(StockClient::Ask(*streams.back(), "transaction:1 begin {}").has_write());
    }
    for (const auto& stream : streams) stream->Write(StockClient::Text<v1::RequestBatch>(batch));
    ASSERT_TRUE(Eventually([this] { return Metric("baton_buffer_bytes") >= 8 * kMiB; }));
    const auto other = Connect();
    EXPECT_OK(other->Put("small", "v"));
    EXPECT_EQ(Shown(other->Get("big")), big_);
    ExpectResidentWithin(128 * kMiB);
  }

  void StartWithBigValue() {
    Start("max-memory = 128MiB\n");
    ASSERT_OK(Connect()->Put("big", big_));
  }

  const std::string big_ = std::string(2 * kMiB, 'v');
};

TEST_F(Transport, LargeHeadersWorkAndTooLargeOnesFailAlone) {
  Start();
  StockClient stock(server_->address());
  const auto neighbour = stock->Exchange(stock.NewContext());
  ASSERT_TRUE(StockClient::Ask(*neighbour, "transaction:1 begin {}").has_write());
  const auto put_with_baggage = [&stock](std::size_t bytes) {
    grpc::ClientContext* const context = stock.NewContext();
    context->AddMetadata("baggage", std::string(bytes, 'b'));
    return Put(stock, context, "v");
  };
  EXPECT_OK(put_with_baggage(9000));
  EXPECT_OK(put_with_baggage(60'000));
  EXPECT_ERROR(put_with_baggage(70'000), Code::kTooLarge, "limit of 64KiB");
  EXPECT_ERROR(put_with_baggage(900'000), Code::kTooLarge, "limit of 64KiB");
  EXPECT_TRUE(StockClient::Ask(*neighbour, "transaction:1 commit {}").has_write());
}

TEST_F(Transport, LargeHeadersCountAsSeveralCalls) {
  Start();
  StockClient stock(server_->address());
  grpc::ClientContext* const context = stock.NewContext();
  context->AddMetadata("baggage", std::string(60'000, 'b'));
  const auto stream = stock->Exchange(context);
  EXPECT_TRUE(Eventually([this] { return Metric("baton_calls") == 8; }));
}

TEST_F(Transport, CompressedRequestsWorkOnEveryKindOfCall) {
  Start();
  StockClient stock(server_->address());
  for (const auto algorithm : {GRPC_COMPRESS_GZIP, GRPC_COMPRESS_DEFLATE}) {
    const auto compressing = [&] {
      grpc::ClientContext* const context = stock.NewContext();
      context->set_compression_algorithm(algorithm);
      return context;
    };
    const std::string value(2 * kMiB, static_cast<char>('a' + algorithm));
    ASSERT_OK(Put(stock, compressing(), value));
    EXPECT_TRUE(Shown(Connect()->Get("k")) == value);

    const std::string key(1000, static_cast<char>('a' + algorithm));
    const auto stream = stock->Exchange(compressing());
    EXPECT_TRUE(StockClient::Ask(*stream, "put {key:'" + key + "' value:'v'}").has_write());
    EXPECT_TRUE(StockClient::Ask(*stream, "ping {}").has_done());  // Too short to be compressed.

    v1::ScanRequest scan;
    scan.mutable_range()->set_prefix(key);
    v1::ScanResponse page;
    ASSERT_TRUE(stock->Scan(compressing(), scan)->Read(&page));
    EXPECT_EQ(page.items_size(), 1);

    v1::RequestBatch swelling;
    swelling.add_requests()->mutable_put()->set_value(std::string(8 * kMiB, 'v'));
    stream->Write(swelling);
    EXPECT_ERROR(StockClient::Outcome(stream->Finish()), Code::kTooLarge, "limit of 8MiB");
  }
}

TEST_F(Transport, StrangersCallsAreRefusedBeforeTheirMessage) {
  IssueToken("app", {"--write", ""});
  Start(TokensSetting());
  for (const char* const method : {"Baton/Put", "Baton/Watch", "Admin/Status", "Admin/Backup"}) {
    EXPECT_ERROR(StockClient::Outcome(SilentCalls(std::string("/baton.v1.") + method, 1).front()),
                 Code::kUnauthenticated);
  }
}

TEST_F(Transport, HealthCallsWithoutTheirMessageAreCutOff) {
  Start();
  const std::jthread watches([this] {
    EXPECT_EQ(SilentCalls("/grpc.health.v1.Health/Watch", 1).front().error_code(), grpc::CANCELLED);
  });
  for (const grpc::Status& status : SilentCalls("/grpc.health.v1.Health/Check", 600)) {
    ASSERT_EQ(status.error_code(), grpc::CANCELLED);
  }
}

// gRPC cancels streams at random once it holds too much for them.
TEST_F(Transport, StreamThatIsHeldBackLeavesLittleWithGrpc) {
  StartWithBigValue();
  StockClient stock(server_->address());
  const auto stream = stock->Exchange(stock.NewContext());
  auto put = StockClient::Text<v1::RequestBatch>("requests {put {key:'k'}}");
  put.mutable_requests(0)->mutable_put()->set_value(std::string(200'000, 'v'));
  v1::ResponseBatch answers;
  for (int i = 0; i < 200; ++i) ASSERT_TRUE(stream->Write(put) && stream->Read(&answers));

  const std::string get = "requests {get {key:'big'}}";
  ASSERT_TRUE(stream->Write(StockClient::Text<v1::RequestBatch>(get + get + get + get)));
  ASSERT_TRUE(Eventually([this] { return Metric("baton_buffer_bytes") >= 4 * kMiB; }));
  std::future<int> taken = std::async(std::launch::async, [&] {
    int messages = 0;
    while (stream->Write(put)) ++messages;
    return messages;
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  stock.CancelAll();
  EXPECT_LE(taken.get(), 1);
}

TEST_F(Transport, DeafCrowdDoesNotMultiplyAValueByGets) {
  StartWithBigValue();
  ExpectDeafCrowdIsBounded("requests {get {key:'big'}}");
}

TEST_F(Transport, DeafCrowdDoesNotMultiplyAValueByScans) {
  StartWithBigValue();
  ExpectDeafCrowdIsBounded("requests {transaction:1 scan {limit:1}}");
}

TEST_F(Transport, DeafCrowdDoesNotMultiplyAValueByFailedConditions) {
  StartWithBigValue();
  ExpectDeafCrowdIsBounded("requests {transaction:1 put {key:'big' if_absent:true}}");
}

TEST_F(Transport, DeafCrowdDoesNotMultiplyAValueByOneShots) {
  StartWithBigValue();
  ExpectDeafCrowdIsBounded("requests {apply {operations {get {key:'big'}}}}");
}

TEST_F(Transport, CrowdOfWatchesDoesNotMultiplyAValue) {
  Start("max-memory = 128MiB\n");
  std::list<StockClient> crowd;
  std::vector<std::unique_ptr<grpc::ClientReader<v1::WatchResponse>>> watches(100);
  for (auto& watch : watches) {
    StockClient& deaf = crowd.emplace_back(server_->address());
    watch = deaf->Watch(deaf.NewContext(), {});
  }
  ASSERT_TRUE(Eventually([this] { return Metric("baton_watchers") == 100; }));
  ASSERT_OK(Connect()->Put("big", big_));
  EXPECT_TRUE(Eventually([this] { return Metric("baton_watchers") < 100; }));
  ExpectResidentWithin(128 * kMiB);
}

TEST_F(Transport, RepeatsOfALargeAnswerTakeTurnsAndAllGetIt) {
  StartWithBigValue();
  const auto db = Connect();
  const OneShot once{.operations = {Operation::Get("big"), Operation::Add("n", 1)},
                     .idempotency_id = "once"};
  // So that they all wait together, behind the first.
  client::Transaction holder = db->Begin({.lock_keys = {"n"}});
  ASSERT_OK(holder.Start());
  std::vector<Later<Status>> repeats(150);
  for (auto& repeat : repeats) {
    db->ApplyAsync(once, [this, done = repeat.callback()](const Result<OneShotResult>& answer) {
      EXPECT_TRUE(answer.ok() && answer->results.front().value == big_);
      done(answer.status());
    });
  }
  ASSERT_OK(holder.Commit());
  for (const auto& repeat : repeats) EXPECT_OK(repeat.Get());
  EXPECT_EQ(Shown(db->Get("n")), "1");
  ExpectResidentWithin(128 * kMiB);
}

}  // namespace
}  // namespace baton
