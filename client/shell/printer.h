#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "baton/status.h"
#include "client/shell/answer.h"

namespace baton::shell {

// Puts answers on the standard streams, as text or JSON, and flushes each.
//
// Threads: one at a time.
class Printer {
 public:
  Printer(bool json, bool timing);

  // Starts the clock, and undoes YieldOutput.
  void BeginCommand();
  // The command writes its data to standard output, so its answer must go to standard error.
  void YieldOutput() { yielded_ = true; }

  // Whether it was a success, and could be printed. `where` goes before an error's text.
  bool PrintAnswer(const Result<Answer>& answer, const std::string& where = "") const;
  // What comes before the answer: an event, a frame of `top`, or a part of a scan.
  Status PrintPart(const Result<Answer>& part) const;

  // Switches it, if `on` is unset.
  Timing SetTiming(std::optional<bool> on);

  bool json() const { return json_; }
  // Whether standard error is a terminal, where notes on a running command are of use.
  bool someone_watches() const { return someone_watches_; }

 private:
  const bool json_;
  const bool aligned_;
  const bool someone_watches_;
  bool timing_;
  bool yielded_ = false;
  std::chrono::steady_clock::time_point began_;
};

}  // namespace baton::shell
