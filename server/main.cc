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

Result<std::unique_ptr<Database>> OpenDatabase(DatabaseOptions options) {
  options.log.on_failure = [](const Status& failure) {
    spdlog::critical("stopping, because the log failed: {}", failure.message());
    std::_Exit(EXIT_FAILURE);
  };
  options.on_background_failure = [](const Status& failure) {
    spdlog::warn("{}; will try again", failure.message());
  };
  const std::string directory = Quote(options.directory.native());
  const Instant start = Clock::System().Now();
  auto database = Database::Open(std::move(options));
  BATON_TRY(database);
  spdlog::info("opened {} with {} keys in {:.2f}s", directory,
               (*database)->engine().store.key_count(),
               std::chrono::duration<double>(Clock::System().Now() - start).count());
  return database;
}

Status Serve(const Config& config) {
  const Result<std::string> host = CheckListenAddress(config.listen, config.insecure);
  BATON_TRY(host);
  const Result<std::unique_ptr<Database>> database = OpenDatabase(config.database);
  BATON_TRY(database);

  // Until here a signal simply kills the process, which recovery is made to survive.
  boost::asio::io_context events;
  boost::asio::signal_set signals(events, SIGINT, SIGTERM);
  const Result<std::unique_ptr<Server>> server =
      Server::Start(**database, config.listen, config.threads);
  BATON_TRY(server);
  spdlog::info("Baton {} is listening on {}:{}", BATON_VERSION, *host, (*server)->port());

  signals.async_wait([](const boost::system::error_code&, int signal) {
    spdlog::info("stopping on {}", signal == SIGINT ? "SIGINT" : "SIGTERM");
  });
  while (events.run_one_for(kTickPause) == 0) (*server)->Tick();
  return {};
}

int Main(std::span<char*> arguments) {
  const std::variant<Config, Exit> read = ReadConfig(arguments);
  if (const Exit* const exit = std::get_if<Exit>(&read)) return exit->status;
  const auto& config = std::get<Config>(read);

  spdlog::set_default_logger(spdlog::stderr_color_mt("baton"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
  spdlog::set_level(spdlog::level::from_str(config.log_level));
  // A closed log pipe or a file size limit should show as an error, not end the process.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  RaiseFileLimit();

  if (const Status status = Serve(config); !status.ok()) {
    spdlog::error("{}", status.message());
    return EXIT_FAILURE;
  }
  spdlog::info("stopped");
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
