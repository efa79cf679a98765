#include "client/shell/console.h"

#include <cstdlib>
#include <iostream>
#include <optional>

#include "base/quote.h"
#include "client/shell/answer.h"
#include "client/shell/completion.h"
#include "client/shell/formats/codecs.h"
#include "client/shell/printer.h"
#include "client/shell/session.h"
#include "client/shell/terminal/interrupts.h"
#include "client/shell/terminal/line_editor.h"

namespace baton::shell {
namespace {

// Windows ends a line with CRLF, and may start a file with a byte order mark. One in mid-stream is
// where files were joined, and cannot start a command.
std::optional<std::string> ReadLine() {
  std::string line;
  if (!std::getline(std::cin, line)) return std::nullopt;
  while (line.ends_with('\r')) line.pop_back();
  if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  return line;
}

// Refuses a script's line if reading it would take a guess, which could store the wrong bytes.
Status CheckEncoding(std::string_view line) {
  if (!IsUtf8(line) && !Trimmed(line).starts_with('#')) {
    return {Code::kInvalidArgument,
            "the line is not UTF-8; save the script as UTF-8 and not, say, UTF-16, or write such "
            R"(bytes like "\xe9")"};
  }
  if (line.find('\r') != std::string_view::npos) {
    return {Code::kInvalidArgument,
            R"(a carriage return is inside the line; end lines with LF or CRLF, or write "\x0d")"};
  }
  return {};
}

// Asks for the ends of the range apart, so that the list's common prefix is that of all its keys.
std::vector<std::string> KeysStartingWith(client::Client& client, const std::string& prefix) {
  constexpr std::uint64_t kKeysListed = 60;
  const client::CallOptions briefly{.timeout = std::chrono::seconds(1)};
  ScanOptions scan{.range = KeyRange::Prefix(prefix), .limit = kKeysListed, .keys_only = true};
  std::vector<std::string> keys;
  for (const bool last : {false, true}) {
    if (last && keys.size() < kKeysListed) break;
    if (last) scan = {.range = scan.range, .limit = 1, .reverse = true, .keys_only = true};
    const Result<std::vector<Item>> items = client.Scan(scan, briefly);
    if (!items.ok()) return {};
    for (const Item& item : *items) keys.push_back(item.key);
  }
  return keys;
}

// What the three ways to run share.
class Console {
 public:
  Console(const ConsoleOptions& options, Session::Input input)
      : client_(options.client),
        printer_(options.json, options.timing),
        session_(client_, printer_, input) {}

  int RunCommand(const std::vector<std::string>& words) {
    printer_.BeginCommand();
    const Result<Answer> answer = session_.RunWords(words, {.stop = interrupts_.BeginCommand()});
    const bool succeeded = printer_.PrintAnswer(answer);
    interrupts_.EndCommand();
    // A signal is the usual end of a feed.
    return Finish(succeeded, EndsFeed(answer) ? 0 : interrupts_.received());
  }

  int RunScript(bool keep_going) {
    bool succeeded = true;
    for (std::uint64_t number = 1; succeeded || (keep_going && std::cout.good()); ++number) {
      const std::optional<std::string> line = ReadLine();
      if (!line) break;
      const std::string where = "line " + std::to_string(number) + ": ";
      printer_.BeginCommand();
      if (const Status encoding = CheckEncoding(*line); !encoding.ok()) {
        return Finish(printer_.PrintAnswer(encoding, where), 0);  // Nothing after it is trusted.
      }
      const auto answer = session_.RunLine(*line, {.stop = interrupts_.BeginCommand()});
      if (answer) succeeded &= printer_.PrintAnswer(*answer, where);
      interrupts_.EndCommand();
      if (interrupts_.received() != 0 || Quits(answer)) break;
    }
    return Finish(succeeded, interrupts_.received());
  }

  // There is always a command for Ctrl-C to stop, if only the typing of one.
  int RunPrompt(const std::string& address) {
    LineEditor editor([this](std::string_view line) {
      return Complete(
          line, [this](const std::string& prefix) { return KeysStartingWith(client_, prefix); });
    });
    std::cerr << "Baton at " << address << ". Type `help`, or Ctrl-D to leave.\n";
    while (FatalSignal() == 0) {
      const std::string state = session_.State();
      const LineEditor::Typed typed = editor.Read(
          state.empty() ? "baton> " : "baton (" + state + ")> ", interrupts_.BeginCommand());
      printer_.BeginCommand();
      if (typed.kind == LineEditor::Typed::Kind::kNotUtf8) {
        printer_.PrintAnswer(Status(Code::kInvalidArgument,
                                    R"(the line is not UTF-8; write such bytes like "\xe9")"));
      } else if (typed.kind == LineEditor::Typed::Kind::kLine) {
        const auto answer = session_.RunLine(typed.line, {.stop = interrupts_.BeginCommand()});
        if (interrupts_.received() == SIGINT) std::cerr << '\n';  // After the terminal's ^C.
        if (answer) printer_.PrintAnswer(*answer);
        if (Quits(answer)) break;
      } else {
        std::cerr << '\n';
        if (typed.kind == LineEditor::Typed::Kind::kEnd) break;
      }
    }
    return Finish(true, FatalSignal());
  }

 private:
  static bool Quits(const std::optional<Result<Answer>>& answer) {
    return answer && answer->ok() && std::holds_alternative<Quit>(**answer);
  }

  int FatalSignal() {
    const int signal = interrupts_.received();
    return signal == SIGINT ? 0 : signal;
  }

  int Finish(bool succeeded, int signal) {
    if (session_.in_transaction() || session_.in_batch()) {
      std::cerr << "warning: the open " << (session_.in_batch() ? "batch" : "transaction")
                << " was rolled back\n";
      session_.RollBack();
    }
    if (signal != 0) Interrupts::Die(signal);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
  }

  Interrupts interrupts_;  // First, since the client starts threads.
  client::Client client_;
  Printer printer_;
  Session session_;
};

}  // namespace

int RunCommand(const ConsoleOptions& options, const std::vector<std::string>& words) {
  return Console(options, Session::Input::kArguments).RunCommand(words);
}

int RunScript(const ConsoleOptions& options) {
  return Console(options, Session::Input::kScript).RunScript(options.keep_going);
}

int RunPrompt(const ConsoleOptions& options) {
  return Console(options, Session::Input::kPrompt).RunPrompt(options.client.address);
}

}  // namespace baton::shell
