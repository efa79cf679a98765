// What needs a hand on the wire: a server that fails at a chosen message, and a client that pings.

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <atomic>
#include <thread>

#include "baton/v1/baton.grpc.pb.h"
#include "proto/convert.h"
#include "tests/client/mock_server.h"
#include "tests/client/restarting_service.h"
#include "tests/system/system_test.h"

namespace baton::client {
namespace {

using namespace std::chrono_literals;

// Loses its first call in the middle of transaction 30, and sends it whole on the second.
class FailingWatchService final : public v1::Baton::Service {
 public:
  grpc::Status Watch(grpc::ServerContext* /*context*/, const v1::WatchRequest* request,
                     grpc::ServerWriter<v1::WatchResponse>* writer) override {
    const auto send = [writer](Position upto,
                               const std::vector<std::pair<std::string, Position>>& puts) {
      Changes changes{.version = upto};
      for (const auto& [key, version] : puts) {
        changes.events.push_back({.key = key, .version = version});
      }
      writer->Write(wire::ToWire(changes));
    };
    if (calls_++ == 0) {
      send(10, {});
      send(20, {{"a", 20}, {"b", 30}});
      send(20, {{"c", 30}});
    } else {
      EXPECT_EQ(request->after(), 20);
      send(20, {});
      send(20, {{"b", 30}, {"c", 30}});
      send(30, {{"d", 30}, {"e", 40}});
    }
    return {grpc::UNAVAILABLE, "gone"};
  }

 private:
  std::atomic<int> calls_ = 0;
};

TEST(WatchOnTheWire, TransactionCutInHalfIsGivenOnceAndWhole) {
  FailingWatchService service;
  const MockServer server(service);
  Client client({.address = server.address()});
  Watcher watcher = Must(client.Watch({}));
  Strings batches;
  while (watcher.version() < 30) {
    std::string keys;
    for (const KeyEvent& event : Must(watcher.Next()).events) keys += event.key;
    if (!keys.empty()) batches.push_back(keys);
  }
  EXPECT_EQ(batches, (Strings{"a", "bcd"}));
}

TEST(WatchOnTheWire, ResumesWithTheHistoryIdThatCameWithItsVersion) {
  RestartingService service;
  const MockServer server(service);
  Client client({.address = server.address()});
  Watcher watcher = Must(client.Watch({}));
  while (watcher.version() < RestartingService::kLast) {
    const Changes changes = Must(watcher.Next());
    EXPECT_EQ(watcher.history(), changes.history);
  }
  EXPECT_EQ(watcher.history(), RestartingService::HistoryOf(RestartingService::kLast));
  EXPECT_ERROR(watcher.Next(), Code::kHistoryGone);

  EXPECT_OK(client.Watch({}, {.after = 1, .history = RestartingService::HistoryOf(1)}));
  EXPECT_ERROR(client.Watch({}, {.after = 1, .history = 7}), Code::kHistoryGone);
}

using IdleConnection = SystemTest;

// gRPC's server ends a silent call at the third ping that it finds too early. This client pings
// eight times as often as the library does, and cannot resume, so a few seconds stand for minutes.
TEST_F(IdleConnection, SilentWatchSurvivesKeepalivePings) {
  constexpr int kPingMs = wire::kKeepaliveMs / 8;
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kPingMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  const auto stub = v1::Baton::NewStub(
      grpc::CreateCustomChannel(server_.address(), grpc::InsecureChannelCredentials(), arguments));
  grpc::ClientContext context;
  v1::WatchRequest request;
  request.set_progress_ms(kForever / 1ms);
  const auto stock = stub->Watch(&context, request);
  v1::WatchResponse response;
  ASSERT_TRUE(stock->Read(&response));
  Watcher ours = Must(client_.Watch({}, {.progress = kForever}));

  std::this_thread::sleep_for(5 * kPingMs * 1ms);
  ASSERT_OK(client_.Put("k", "v"));
  ASSERT_TRUE(stock->Read(&response)) << stock->Finish().error_message();
  EXPECT_EQ(response.events_size(), 1);
  EXPECT_EQ(Must(ours.Next()).events.size(), 1);
  context.TryCancel();
}

}  // namespace
}  // namespace baton::client
