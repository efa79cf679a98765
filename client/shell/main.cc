#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>
#include <string>
#include <vector>

#include "base/units.h"
#include "client/shell/connection_flags.h"
#include "client/shell/console.h"
#include "client/shell/terminal/screen.h"

namespace {

constexpr int kExitUsage = 2;

// Where the command starts. CLI11 is kept away from its words, which are bytes and not syntax: it
// would take "-5" or "--json" for a flag and swallow "--".
int CountFlagWords(const CLI::App& app, int argc, char** argv) {
  int next = 1;
  while (next < argc && argv[next][0] == '-') {
    const CLI::Option* const option = app.get_option_no_throw(argv[next]);
    next += option != nullptr && option->get_items_expected_min() > 0 ? 2 : 1;
  }
  return std::min(next, argc);
}

int Main(int argc, char** argv) {
  baton::shell::ConsoleOptions options{.client = {.connections = 1, .label = "shell"}};
  CLI::App app("Baton's shell. Runs COMMAND, or else the commands on standard input.", "baton");
  app.footer(
      "Flags come before the command: baton [OPTIONS] [COMMAND...]\n"
      "`baton help` lists the commands.");
  app.set_version_flag("--version", "baton " BATON_VERSION);
  app.add_option("--address", options.client.address,
                 "The server, as HOST or HOST:PORT, or members of a cluster with commas between")
      ->envname("BATON_ADDRESS")
      ->capture_default_str();
  app.add_option("--label", options.client.label,
                 "This client's name in `transactions` and `history`")
      ->capture_default_str();
  const auto set_timeout = [&options](const std::string& text) {
    const auto timeout = baton::ParseDuration(text);
    if (!timeout.ok()) throw CLI::ValidationError("--timeout", timeout.status().message());
    options.client.timeout = *timeout;
  };
  app.add_option_function<std::string>(
         "--timeout", set_timeout,
         "How long each request may take, and may wait for a server that is away")
      ->type_name("DURATION")
      ->envname("BATON_TIMEOUT");
  app.add_flag("--json", options.json, "Print one line of JSON for each command");
  app.add_flag("--timing", options.timing, "Tell how long each command takes");
  app.add_flag("--keep-going", options.keep_going, "Go on with a script after an error");
  baton::client::AddSecurityFlags(app, options.client.security);

  const int flag_words = CountFlagWords(app, argc, argv);
  try {
    app.parse(flag_words, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? EXIT_SUCCESS : kExitUsage;
  }

  // Only --timeout asks to wait for a server that is away, and not a command's own short timeout.
  options.client.fail_fast = options.client.timeout.count() == 0;
  baton::client::SilenceGrpcLog();
  baton::shell::UseUtf8();
  std::signal(SIGXFSZ, SIG_IGN);  // So that the write fails, and its partial file is removed.
  std::ios::sync_with_stdio(false);
  if (flag_words < argc) return RunCommand(options, {argv + flag_words, argv + argc});
  return isatty(STDIN_FILENO) != 0 ? RunPrompt(options) : RunScript(options);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "baton: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
