#include "tests/server/server_fixture.h"

#include <gmock/gmock.h>

#include <csignal>

#include "tests/server/raw_socket.h"

namespace baton {

void ServerTest::Start(const std::string& settings) {
  WriteFile(PathOf("config"), settings);
  server_.emplace(Strings{"--config", PathOf("config"), "--http-listen", "127.0.0.1:0"});
}

std::string ServerTest::Reload(const std::optional<std::string>& settings) {
  if (settings) WriteFile(PathOf("config"), *settings);
  const std::size_t before = server_->log().size();
  kill(server_->pid(), SIGHUP);
  std::string verdict;
  EXPECT_TRUE(Eventually([&] {
    const std::string log = server_->log().substr(before);
    const std::size_t start = std::min(log.find("reloaded the"), log.find("kept the old"));
    const std::size_t end = log.find('\n', start);
    if (end != std::string::npos) verdict = log.substr(start, end - start);
    return !verdict.empty();
  }));
  return verdict;
}

std::unique_ptr<client::Client> ServerTest::Connect(client::Security security) const {
  client::ClientOptions options{.address = server_->address(), .connections = 1};
  options.security = std::move(security);
  return std::make_unique<client::Client>(options);
}

std::string ServerTest::http_address() const {
  const std::string log = server_->log();
  const std::size_t start = log.find("127.0.0.1", log.find("HTTP is on"));
  return log.substr(start, log.find_first_not_of("0123456789.:", start) - start);
}

ServerTest::HttpReply ServerTest::Http(const std::string& path, const std::string& method) const {
  const RawSocket socket(http_address());
  socket.Send(method + " " + path + " HTTP/1.1\r\nHost: baton\r\n\r\n");
  const std::string reply = socket.ReadToEnd();
  const std::size_t head_end = reply.find("\r\n\r\n");
  if (head_end == std::string::npos) return {};
  return {std::stoi(reply.substr(reply.find(' '))), reply.substr(head_end + 4)};
}

double ServerTest::Metric(const std::string& name) const {
  const std::string metrics = Http("/metrics").body;
  const std::size_t line = metrics.find("\n" + name + " ");
  return line == std::string::npos ? -1 : std::stod(metrics.substr(line + name.size() + 2));
}

void ServerTest::ExpectResidentWithin(std::uint64_t limit) const {
  const std::uint64_t most = limit / 10 * 12;
  EXPECT_THAT(Metric("baton_memory_bytes"), testing::AllOf(testing::Gt(0), testing::Le(most)));
  if (kSanitized) return;
  const std::string status = ReadFile("/proc/" + std::to_string(server_->pid()) + "/status");
  const std::uint64_t peak = 1024 * std::stoull(status.substr(status.find("VmHWM:") + 6));
  EXPECT_LE(peak, most);
}

bool ServerTest::Logs(const std::string& text) const {
  return Eventually([&] { return server_->log().find(text) != std::string::npos; });
}

std::string ServerTest::IssueToken(const std::string& name, const Strings& rights) const {
  return AddToken(PathOf("tokens"), name, rights);
}

std::string ServerTest::Refusal(const Strings& flags, const Strings& environment) const {
  Strings command = {ProgramPath("baton-server"), "--data-dir", PathOf("data"), "--listen",
                     "127.0.0.1:0"};
  command.insert(command.end(), flags.begin(), flags.end());
  Process server(command, {.environment = environment});
  if (AwaitListening(server)) return "it started";
  EXPECT_EQ(server.Wait(), 1);
  return server.err();
}

}  // namespace baton
