#include <spdlog/spdlog.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <utility>

#include "base/open_files.h"
#include "proto/grpc_runtime.h"
#include "server/program/config.h"
#include "server/program/daemon.h"
#include "server/program/heap.h"
#include "server/program/tools.h"
#include "txn/recovery/data_directory.h"

namespace baton::server {
namespace {

void ReportToLog(DatabaseOptions& options) {
  options.log.on_failure = [](const Status& failure) {
    spdlog::critical("stopping, because the log failed: {}", failure.message());
    std::_Exit(EXIT_FAILURE);
  };
  options.on_background_failure = [](const Status& failure) {
    spdlog::warn("{}; will try again", failure.message());
  };
  options.heap = MovableHeap();
  options.on_warning = [](std::string_view line) { spdlog::warn("{}", line); };
  options.on_progress = [](std::string_view line) { spdlog::info("{}", line); };
}

int Main(std::vector<std::string> arguments) {
  wire::TuneGrpcRuntime();
  std::variant<Config, Exit> read = ReadConfig(std::move(arguments));
  if (const Exit* const exit = std::get_if<Exit>(&read)) {
    std::fputs(exit->text.c_str(), exit->failed ? stderr : stdout);
    return exit->failed ? EXIT_FAILURE : EXIT_SUCCESS;
  }
  auto& config = std::get<Config>(read);
  ReportToLog(config.database);
  const bool serves = config.command == Command::kServe;
  StartLogging(config.log_format, serves ? LogWriting::kQueued : LogWriting::kDirect);
  SetLogLevel(config.log_level);
  // A closed log pipe or a file size limit should show as an error, not end the server.
  if (serves) std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  RaiseOpenFileLimit();

  if (const Status status = serves ? RunDaemon(config) : RunTool(config); !status.ok()) {
    spdlog::error("{}", status.message());
    if (serves && status.code() == Code::kCorruption) {
      const bool is_member =
          config.cluster.has_any() ||
          DataDirectory::IsMember(*config.database.files, config.database.directory);
      spdlog::error(
          is_member
              ? "run `cluster remove` for this member, and let it --join with an empty directory"
              : "restore a backup, or see what `baton-server salvage` could keep");
    }
    return EXIT_FAILURE;
  }
  if (serves) spdlog::info("stopped");
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace baton::server

int main(int argc, char** argv) {
  try {
    const int outcome = baton::server::Main({argv + 1, argv + argc});
    baton::server::FlushLog();
    return outcome;
  } catch (const std::exception& failure) {  // Out of memory, threads or file descriptors.
    spdlog::critical("{}", failure.what());
    return EXIT_FAILURE;
  }
}
