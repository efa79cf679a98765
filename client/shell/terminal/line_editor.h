#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "client/shell/completion.h"

namespace baton::shell {

// Reads lines typed at a terminal, with libedit's editing, history and completion. It draws on
// standard error. If that is not the terminal, it only prints the prompt and reads.
//
// Threads: the one that made it.
class LineEditor {
 public:
  struct Typed {
    enum class Kind : std::uint8_t {
      kLine,
      kNotUtf8,  // A line of which libedit could not keep every byte.
      kStopped,
      kEnd,
    };

    Kind kind = Kind::kLine;
    std::string line;
  };

  // Is given the line up to the cursor.
  using Completer = std::function<Completion(std::string_view line)>;

  explicit LineEditor(Completer completer);
  ~LineEditor();

  // A stop request drops what has been typed.
  Typed Read(std::string prompt, std::stop_token stop);

 private:
  class Impl;
  const std::unique_ptr<Impl> impl_;
};

}  // namespace baton::shell
