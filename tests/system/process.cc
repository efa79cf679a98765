#include "tests/system/process.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/capability.h>
#include <pty.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <thread>

#include "baton/check.h"
#include "tests/system/files.h"

namespace baton {
namespace {

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

int Create(const std::filesystem::path& path) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  BATON_CHECK(file >= 0);
  return file;
}

// The child's end, then ours.
std::array<int, 2> OpenInput(bool terminal) {
  std::array<int, 2> ends{};
  if (terminal) {
    BATON_CHECK(openpty(&ends.back(), &ends.front(), nullptr, nullptr, nullptr) == 0);
    for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  } else {
    BATON_CHECK(pipe2(ends.data(), O_CLOEXEC) == 0);
  }
  return ends;
}

}  // namespace

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

Process::Process(const std::vector<std::string>& command, const ProcessOptions& options) {
  std::vector<std::string> environment = options.environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("BATON_")) environment.emplace_back(*variable);
  }
  const std::vector<char*> argv = Pointers(command);
  const std::vector<char*> envp = Pointers(environment);
  const auto [in, input] = OpenInput(options.terminal);
  const int out = Create(captures_.path() / "out");
  const int err = Create(captures_.path() / "err");
  std::signal(SIGPIPE, SIG_IGN);  // A child may exit without reading its input.

  const pid_t parent = getpid();
  pid_ = fork();
  BATON_CHECK(pid_ >= 0);
  if (pid_ == 0) {  // Other threads may have held locks, so nothing but system calls from here.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(127);
    if (options.unprivileged) prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
    std::signal(SIGPIPE, SIG_DFL);
    dup2(in, STDIN_FILENO);
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    execve(argv.front(), argv.data(), envp.data());
    _exit(127);
  }
  for (const int file : {in, out, err}) close(file);
  input_ = input;
}

Process::~Process() {
  Signal(SIGKILL);
  Wait();
  CloseInput();
  const std::string log = err();
  if (log.find("Sanitizer") != std::string::npos ||
      log.find("runtime error:") != std::string::npos) {
    ADD_FAILURE() << "a sanitizer reported in a child process:\n" << log;
  }
}

void Process::Write(std::string_view input) const {
  while (!input.empty()) {
    const ssize_t written = write(input_, input.data(), input.size());
    if (written < 0) return;
    input.remove_prefix(written);
  }
}

void Process::CloseInput() {
  if (input_ >= 0) close(input_);
  input_ = -1;
}

void Process::Signal(int signal) {
  if (!Poll()) kill(pid_, signal);
}

std::optional<int> Process::Poll() {
  if (int status = 0; !exit_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }
  return exit_;
}

int Process::Wait() {
  while (!Eventually([this] { return Poll().has_value(); })) {
    ADD_FAILURE() << "a child process did not exit:\n" << err();
    Signal(SIGKILL);
  }
  return *exit_;
}

std::string Process::out() const { return ReadFile(captures_.path() / "out"); }

std::string Process::err() const { return ReadFile(captures_.path() / "err"); }

}  // namespace baton
