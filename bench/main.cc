#include <fmt/core.h>

#include <cerrno>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>

#include "base/error.h"
#include "base/open_files.h"
#include "bench/command_line.h"
#include "bench/driver.h"
#include "bench/interrupts.h"

namespace baton::bench {
namespace {

void Complain(std::string_view line) { fmt::print(stderr, "baton-bench: {}\n", line); }

// A new directory under TMPDIR, removed with this object.
class ScratchDirectory {
 public:
  ScratchDirectory() : path_(std::filesystem::temp_directory_path() / "baton-bench-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), "could not create " + path_);
    }
  }
  ~ScratchDirectory() { Remove(); }
  ScratchDirectory(const ScratchDirectory&) = delete;
  ScratchDirectory& operator=(const ScratchDirectory&) = delete;

  const std::string& path() const { return path_; }

  void Remove() const {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

 private:
  std::string path_;
};

// Ends the process if the thread is still there long after the run should be over. Keepalives
// notice a server that has died, but not one that lives and never answers.
std::jthread StartWatchdog(const Options& options, const std::optional<ScratchDirectory>& scratch) {
  const Seconds slack(120 + options.keys / 10'000 +
                      (options.leases + options.lead_in_writes) / 1000);
  const Seconds limit = options.ago + options.warmup + options.duration + slack;
  return std::jthread([limit, &scratch](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, limit, [] { return false; });
    if (stop.stop_requested()) return;
    Complain(fmt::format("gave up after {:.0f} s: requests are still unanswered", limit.count()));
    if (scratch) scratch->Remove();
    std::_Exit(EXIT_FAILURE);
  });
}

Result<Report> Run(const Command& command) {
  const Options& options = command.options;
  client::SilenceGrpcLog();
  HoldInterrupts();
  RaiseOpenFileLimit();
  std::optional<ScratchDirectory> scratch;
  if (options.embedded) scratch.emplace();
  const std::jthread watchdog = StartWatchdog(options, scratch);

  const std::unique_ptr<Workload> workload = command.kind->make(options);
  const auto store = scratch ? Embed(options, scratch->path()) : Connect(options);
  BATON_TRY(store);
  return Drive(options, *workload, **store);
}

int Main(int argc, char** argv) {
  const std::variant<Command, int> parsed = ParseCommandLine(argc, argv);
  if (const int* const exit_code = std::get_if<int>(&parsed)) return *exit_code;
  const auto& command = std::get<Command>(parsed);

  const Result<Report> report = Run(command);
  if (!report.ok()) {
    Complain(report.status().ToString());
    return EXIT_FAILURE;
  }
  fmt::print("{}", (command.json ? FormatJson : FormatText)(command.options, *report));
  std::fflush(stdout);
  if (report->snapshot && !report->snapshot->given_up.ok()) {
    Complain("the open snapshot was given up: " + report->snapshot->given_up.ToString());
  }
  const std::vector<std::string> problems = report->Problems();
  for (const std::string& problem : problems) Complain(problem);
  return problems.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace baton::bench

int main(int argc, char** argv) {
  try {
    return baton::bench::Main(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "baton-bench: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
