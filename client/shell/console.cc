#include "client/shell/console.h"

#include <cstdlib>
#include <iostream>
#include <optional>

#include "client/shell/answer.h"
#include "client/shell/interrupts.h"
#include "client/shell/session.h"

namespace baton::shell {
namespace {

// Windows ends a line with CRLF, and may start a file with a byte order mark. One in mid-stream is
// where files were joined, and cannot start a command.
std::optional<std::string> ReadLine() {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  std::string line;
  if (!std::getline(std::cin, line)) return std::nullopt;
  while (line.ends_with('\r')) line.pop_back();
  if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  return line;
}

// Why a script's line cannot be read as it stands, if so. Guessing could store the wrong bytes.
Status CheckEncoding(std::string_view line) {
  if (line.starts_with("\xff\xfe") || line.starts_with("\xfe\xff")) {
    return {Code::kInvalidArgument, "the script is in UTF-16; save it as UTF-8"};
  }
  if (line.find('\r') != std::string_view::npos) {
    return {Code::kInvalidArgument,
            R"(a carriage return is inside the line; end lines with LF or CRLF, or write "\x0d")"};
  }
  return {};
}

// Whether it was a success, and could be printed. `where` goes before an error's text.
bool Print(const ConsoleOptions& options, const Result<Answer>& answer,
           const std::string& where = "") {
  if (answer.ok()) {
    std::cout << (options.json ? ToJson(*answer) : ToText(*answer));
  } else if (options.json) {
    std::cout << ToJson(answer.status());
  } else {
    std::cerr << where << ToText(answer.status());
  }
  if (!std::cout.flush()) std::cerr << "could not write to standard output\n";
  return answer.ok() && std::cout.good();
}

int Finish(Session& session, bool succeeded) {
  if (session.in_transaction() || session.in_batch()) {
    std::cerr << "warning: the open " << (session.in_batch() ? "batch" : "transaction")
              << " was rolled back\n";
    session.RollBack();
  }
  return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}

const char* PromptFor(const Session& session) {
  if (session.doomed()) return "baton (failed)> ";
  if (session.in_batch()) return "baton (batch)> ";
  return session.in_transaction() ? "baton (txn)> " : "baton> ";
}

}  // namespace

int RunCommand(const ConsoleOptions& options, const std::vector<std::string>& words) {
  client::Client client(options.client);
  Session session(client, /*at_prompt=*/false);
  return Finish(session, Print(options, session.RunWords(words, {})));
}

int RunScript(const ConsoleOptions& options) {
  client::Client client(options.client);
  Session session(client, /*at_prompt=*/false);
  bool succeeded = true;
  for (int number = 1; succeeded || (options.keep_going && std::cout.good()); ++number) {
    const std::optional<std::string> line = ReadLine();
    if (!line) break;
    const std::string where = "line " + std::to_string(number) + ": ";
    if (const Status encoding = CheckEncoding(*line); !encoding.ok()) {
      return Finish(session, Print(options, encoding, where));  // Nothing after it can be trusted.
    }
    if (const auto answer = session.RunLine(*line, {})) succeeded &= Print(options, *answer, where);
  }
  return Finish(session, succeeded);
}

int RunPrompt(const ConsoleOptions& options) {
  Interrupts interrupts;
  client::Client client(options.client);
  Session session(client, /*at_prompt=*/true);
  std::cerr << "Baton at " << options.client.address << ". Type `help`, or Ctrl-D to leave.\n";
  while (true) {
    std::cerr << PromptFor(session);
    const std::optional<std::string> line = ReadLine();
    if (!line) break;
    const auto answer = session.RunLine(*line, {.stop = interrupts.BeginCommand()});
    interrupts.EndCommand();
    if (answer) Print(options, *answer);
  }
  std::cerr << '\n';
  return Finish(session, true);
}

}  // namespace baton::shell
