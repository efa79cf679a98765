#include "tests/system/server_process.h"

#include <gtest/gtest.h>

#include <csignal>
#include <stdexcept>
#include <utility>

namespace baton {
namespace {

std::optional<std::string> ListeningAddress(const std::string& log) {
  constexpr std::string_view kMark = "listening on ";
  const std::size_t mark = log.find(kMark);
  const std::size_t end = log.find_first_of("\"\n", mark);  // The log may be JSON.
  if (end == std::string::npos) return std::nullopt;
  return log.substr(mark + kMark.size(), end - mark - kMark.size());
}

}  // namespace

std::string ProgramPath(const std::string& name) { return BATON_BIN_DIR "/" + name; }

std::optional<std::string> AwaitListening(Process& server) {
  EXPECT_TRUE(Eventually([&] { return server.Poll() || ListeningAddress(server.err()); }));
  return ListeningAddress(server.err());
}

std::string AddToken(const std::string& tokens, const std::string& name,
                     const std::vector<std::string>& rights) {
  std::vector<std::string> command = {ProgramPath("baton-server"), "token", name, "--tokens",
                                      tokens};
  command.insert(command.end(), rights.begin(), rights.end());
  Process tool(command);
  EXPECT_EQ(tool.Wait(), 0) << tool.err();
  return tool.out().substr(0, tool.out().find('\n'));
}

ServerProcess::ServerProcess(std::vector<std::string> flags) : flags_(std::move(flags)) { Start(); }

ServerProcess::~ServerProcess() {
  if (running_) Stop();  // Not Kill: leaks and faults on the way out count too.
}

void ServerProcess::Kill() { End(SIGKILL, -SIGKILL); }

void ServerProcess::Stop() { End(SIGTERM, 0); }

int ServerProcess::Wait() {
  running_ = false;
  return process_->Wait();
}

void ServerProcess::Start() {
  Launch();
  AwaitStarted();
}

void ServerProcess::Launch(const std::vector<std::string>& more) {
  std::vector<std::string> command = {ProgramPath("baton-server"), "--data-dir", data_dir(),
                                      "--listen", address()};
  command.insert(command.end(), flags_.begin(), flags_.end());
  command.insert(command.end(), more.begin(), more.end());
  process_.emplace(command);
}

void ServerProcess::AwaitStarted() {
  // The one way to end a test from a constructor or a helper.
  if (!AwaitListening(*process_)) throw std::runtime_error("the server did not start:\n" + log());
  running_ = true;
}

void ServerProcess::End(int signal, int expected_exit) {
  running_ = false;
  EXPECT_FALSE(process_->Poll()) << "the server ended by itself:\n" << log();
  process_->Signal(signal);
  EXPECT_EQ(process_->Wait(), expected_exit) << log();
}

}  // namespace baton
