#include "client/shell/printer.h"

#include <unistd.h>

#include <iostream>

namespace baton::shell {

Printer::Printer(bool json, bool timing)
    : json_(json),
      aligned_(isatty(STDOUT_FILENO) != 0),
      someone_watches_(isatty(STDERR_FILENO) != 0),
      timing_(timing) {}

void Printer::BeginCommand() {
  yielded_ = false;
  began_ = std::chrono::steady_clock::now();
}

bool Printer::PrintAnswer(const Result<Answer>& answer, const std::string& where) const {
  std::optional<Elapsed> elapsed;
  if (timing_) elapsed = std::chrono::steady_clock::now() - began_;
  const Status& failure = FailureOf(answer);

  Text text;
  // A feed has a line of JSON for each event or interval, and no other.
  if (json_ && !EndsFeed(answer)) {
    text.body = ToJson(answer, elapsed);
  } else {
    if (answer.ok()) text = ToText(*answer, aligned_);
    if (!failure.ok()) text.remarks += where + ToText(failure);
    if (elapsed) text.remarks += "(took " + ReadableTime(*elapsed) + ")\n";
  }
  // On a terminal, the data may not have ended its line.
  if (yielded_ && aligned_ && answer.ok() && std::holds_alternative<Saved>(*answer)) {
    text.body.insert(0, 1, '\n');
  }
  const bool was_good = std::cout.good();
  (yielded_ ? std::cerr : std::cout) << text.body;
  if (!std::cout.flush() && was_good) text.remarks += "could not write to standard output\n";
  std::cerr << text.remarks;
  return failure.ok() && std::cout.good();
}

Status Printer::PrintPart(const Result<Answer>& part) const {
  if (json_) {
    std::cout << ToJson(part, std::nullopt);
  } else if (part.ok()) {
    std::cout << ToText(*part, aligned_).body;
  } else {
    std::cerr << ToText(part.status());
  }
  if (std::cout.flush()) return {};
  return {Code::kIoError, "could not write to standard output"};
}

Timing Printer::SetTiming(std::optional<bool> on) {
  timing_ = on.value_or(!timing_);
  return {timing_};
}

}  // namespace baton::shell
