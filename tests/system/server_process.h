#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/temp_dir.h"
#include "tests/system/process.h"
#include "tests/system/reserved_port.h"

namespace baton {

// The path of a program in the build's bin/.
std::string ProgramPath(const std::string& name);

// A real baton-server on a data directory and a loopback port of its own. The test fails if the
// server crashes, does not stop cleanly, or has a sanitizer report.
//
// Threads: one at a time, and Start from one that outlives the server.
class ServerProcess {
 public:
  // Returns once the server listens.
  explicit ServerProcess(std::vector<std::string> flags = {});
  struct Unstarted {};
  ServerProcess(Unstarted /*tag*/, std::vector<std::string> flags) : flags_(std::move(flags)) {}
  ~ServerProcess();

  void Kill();  // SIGKILL.
  void Stop();  // SIGTERM, which must end in exit code 0.
  int Wait();   // For the end that the test has brought about. Gives the exit code.

  // After Kill or Stop: starts again on the same directory and port.
  void Start();
  // The two halves of Start, for servers that wait for each other. `more` is for this start only.
  void Launch(const std::vector<std::string>& more = {});
  void AwaitStarted();

  bool is_running() const { return running_; }
  const std::string& address() const { return port_.address(); }
  std::filesystem::path data_dir() const { return dir_.path() / "data"; }
  std::string log() const { return process_->err(); }  // Of the latest start.
  pid_t pid() const { return process_->pid(); }

 private:
  void End(int signal, int expected_exit);

  const std::vector<std::string> flags_;
  TempDir dir_;
  ReservedPort port_;
  std::optional<Process> process_;
  bool running_ = false;
};

// The address in a server's "listening on" line. Nothing if it exits without one.
std::optional<std::string> AwaitListening(Process& server);

// Runs `baton-server token`, which adds to the file `tokens`, and gives the new token.
std::string AddToken(const std::string& tokens, const std::string& name,
                     const std::vector<std::string>& rights);

}  // namespace baton
