// A disk that stops answering, and a log that nobody reads.

#include <fcntl.h>
#include <gmock/gmock.h>
#include <grpcpp/create_channel.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "grpc/health/v1/health.grpc.pb.h"
#include "tests/server/raw_socket.h"
#include "tests/server/server_fixture.h"

namespace baton {
namespace {

using testing::HasSubstr;

// A server that the test starts in a way of its own.
class Trouble : public testing::Test {
 protected:
  void Launch(Strings command, const Strings& environment = {}) {
    command.insert(command.end(), {ProgramPath("baton-server"), "--data-dir", root_ / "data",
                                   "--listen", port_.address(), "--http-listen", http_.address()});
    server_.emplace(command, ProcessOptions{.environment = environment});
    ASSERT_TRUE(Eventually([this] { return NewClient().Ping().ok(); })) << server_->err();
  }

  client::Client NewClient() const {
    return client::Client({.address = port_.address(), .connections = 1});
  }

  std::uint64_t Figure(const std::string& name) const {
    return Must(NewClient().admin().GetStatus()).Find(name).value();
  }

  std::string Readiness() const {
    const RawSocket socket(http_.address());
    socket.Send("GET /readyz HTTP/1.0\r\n\r\n");
    return socket.ReadToEnd();
  }

  std::unique_ptr<grpc::health::v1::Health::Stub> NewHealthStub() const {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    return grpc::health::v1::Health::NewStub(
        grpc::CreateCustomChannel(port_.address(), grpc::InsecureChannelCredentials(), arguments));
  }

  const TempDir directory_;
  const std::filesystem::path root_ = std::filesystem::canonical(directory_.path());
  const ReservedPort port_;
  const ReservedPort http_;
  std::optional<Process> server_;
};

TEST_F(Trouble, FrozenDiskShowsInTheFiguresTheProbesAndTheLog) {
  using Health = grpc::health::v1::HealthCheckResponse;
  Launch({}, {"LD_PRELOAD=" BATON_FAULTY_DISK, "FAULTY_DISK=" + root_.native(),
              "ASAN_OPTIONS=verify_asan_link_order=0"});
  client::Client db = NewClient();
  ASSERT_OK(db.Put("k", "old"));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(1));
  const auto stub = NewHealthStub();
  const auto watch = stub->Watch(&context, {});
  const auto next_health = [&watch] {
    Health health;
    return watch->Read(&health) ? health.status() : Health::UNKNOWN;
  };
  ASSERT_EQ(next_health(), Health::SERVING);

  std::filesystem::create_symlink("/", root_ / "stall-sync");
  LaterCommit put;
  db.PutAsync("k", "new", put.callback());
  ASSERT_EQ(next_health(), Health::NOT_SERVING);
  EXPECT_THAT(Readiness(), testing::AllOf(HasSubstr(" 503 "), HasSubstr("disk does not answer")));
  EXPECT_GE(Figure("disk_stall_ms"), 5000);
  EXPECT_EQ(Shown(db.Get("k")), "old");

  std::filesystem::remove(root_ / "stall-sync");
  EXPECT_OK(put.Get());
  EXPECT_EQ(next_health(), Health::SERVING);
  EXPECT_THAT(Readiness(), HasSubstr(" 200 "));
  EXPECT_TRUE(Eventually([this] { return Figure("disk_stall_ms") == 0; }));
  EXPECT_EQ(Figure("disk_stalls"), 1);
  EXPECT_TRUE(Eventually([this] {
    return server_->err().find("error the disk has not answered for 5s") != std::string::npos;
  })) << server_->err();
  context.TryCancel();
}

// Standard error is a pipe that is full from the start.
class BlockedLog : public Trouble {
 protected:
  BlockedLog() {
    const std::string pipe = root_ / "pipe";
    EXPECT_EQ(mkfifo(pipe.c_str(), 0600), 0);
    pipe_ = open(pipe.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
    while (write(pipe_, "\n", 1) == 1) {
    }
    Launch({"/bin/sh", "-c", R"(exec "$@" 2>"$0")", pipe},
           {"BATON_CONFIG=" + Configure(""), "BATON_LOG_LEVEL=debug"});
  }
  ~BlockedLog() override { close(pipe_); }

  std::string Configure(const std::string& settings) const {
    WriteFile(root_ / "config", settings);
    return root_ / "config";
  }

  int pipe_ = -1;
};

TEST_F(BlockedLog, StopsNeitherReloadsNorNewClientsNorTheStop) {
  Configure("max-key-size = 4");
  server_->Signal(SIGHUP);
  ASSERT_TRUE(Eventually([this] { return Figure("max_key_bytes") == 4; }));

  // Protobuf has a complaint of its own about a name that is not UTF-8.
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(1));
  grpc::health::v1::HealthCheckRequest request;
  request.set_service("\xff");
  grpc::health::v1::HealthCheckResponse response;
  EXPECT_EQ(NewHealthStub()->Check(&context, request, &response).error_code(),
            grpc::INVALID_ARGUMENT);

  EXPECT_OK(NewClient().Put("k", "v"));
  EXPECT_THAT(Readiness(), HasSubstr(" 200 "));
  server_->Signal(SIGTERM);
  EXPECT_EQ(server_->Wait(), 0);
}

TEST_F(BlockedLog, DropsLinesAndSaysSoOnceItIsRead) {
  Configure("log-format = " + std::string(300'000, 'x'));  // Each refusal quotes it whole.
  ASSERT_TRUE(Eventually([this] {
    server_->Signal(SIGHUP);
    return Figure("dropped_log_lines") > 0;
  }));

  std::string log;
  ASSERT_TRUE(Eventually([&] {
    std::array<char, 4096> part{};
    for (ssize_t got = 0; (got = read(pipe_, part.data(), part.size())) > 0;) {
      log.append(part.data(), got);
    }
    return log.find("lines of this log, which was not being read") != std::string::npos;
  }));
  EXPECT_NE(log.find("is listening on"), std::string::npos);
}

}  // namespace
}  // namespace baton
