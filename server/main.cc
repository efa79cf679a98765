#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "server/config.h"
#include "server/listen_address.h"
#include "server/server.h"
#include "server/tools.h"
#include "txn/database.h"

namespace baton::server {
namespace {

constexpr std::chrono::milliseconds kTickPause{50};

// Once gRPC has run out of file descriptors, it never accepts a connection again.
void RaiseFileLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void ReportToLog(DatabaseOptions& options) {
  options.log.on_failure = [](const Status& failure) {
    spdlog::critical("stopping, because the log failed: {}", failure.message());
    std::_Exit(EXIT_FAILURE);
  };
  options.on_background_failure = [](const Status& failure) {
    spdlog::warn("{}; will try again", failure.message());
  };
  options.narrator = [](std::string_view line) { spdlog::info("{}", line); };
}

Result<std::unique_ptr<Database>> OpenDatabase(const DatabaseOptions& options) {
  const std::string directory = Quote(options.directory.native());
  const Instant start = Clock::System().Now();
  auto database = Database::Open(options);
  BATON_TRY(database);
  if (options.log.durability == wal::Durability::kNone) {
    spdlog::warn("durability is none: starting empty, and neither reading nor writing {}",
                 directory);
    return database;
  }
  spdlog::info("opened {} with {} keys in {:.2f}s", directory,
               (*database)->engine().store.key_count(),
               std::chrono::duration<double>(Clock::System().Now() - start).count());
  if (options.log.durability == wal::Durability::kAsync) {
    spdlog::warn("durability is async: a crash can lose the last acknowledged commits");
  }
  return database;
}

Status Serve(const Config& config) {
  const Result<std::string> host = CheckListenAddress(config.listen, config.insecure);
  BATON_TRY(host);
  std::unique_ptr<Database> database;  // Outlives the server.
  const Result<std::unique_ptr<Server>> server = Server::Start(config.listen, config.threads);
  BATON_TRY(server);
  spdlog::info("recovering; until that is done, {}:{} answers that it is not serving yet", *host,
               (*server)->port());
  Result<std::unique_ptr<Database>> opened = OpenDatabase(config.database);
  BATON_TRY(opened);
  database = *std::move(opened);

  // Until here a signal simply kills the process, which recovery is made to survive.
  boost::asio::io_context events;
  boost::asio::signal_set signals(events, SIGINT, SIGTERM);
  (*server)->Serve(*database);
  spdlog::info("Baton {} is listening on {}:{}", BATON_VERSION, *host, (*server)->port());

  signals.async_wait([](const boost::system::error_code&, int signal) {
    spdlog::info("stopping on {}", signal == SIGINT ? "SIGINT" : "SIGTERM");
  });
  while (events.run_one_for(kTickPause) == 0) (*server)->Tick();
  return {};
}

int Main(std::span<char*> arguments) {
  std::variant<Config, Exit> read = ReadConfig(arguments);
  if (const Exit* const exit = std::get_if<Exit>(&read)) return exit->status;
  auto& config = std::get<Config>(read);
  ReportToLog(config.database);

  spdlog::set_default_logger(spdlog::stderr_color_mt("baton"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
  spdlog::set_level(spdlog::level::from_str(config.log_level));
  // A closed log pipe or a file size limit should show as an error, not end the server.
  const bool serves = config.command == Command::kServe;
  if (serves) std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  RaiseFileLimit();

  if (const Status status = serves ? Serve(config) : RunTool(config); !status.ok()) {
    spdlog::error("{}", status.message());
    if (serves && status.code() == Code::kCorruption) {
      spdlog::error("restore a backup, or see what `baton-server salvage` could keep");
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
    return baton::server::Main(std::span(argv, argc).subspan(1));
  } catch (const std::exception& failure) {  // Out of memory, threads or file descriptors.
    spdlog::critical("{}", failure.what());
    return EXIT_FAILURE;
  }
}
