#pragma once

#include <string>
#include <vector>

namespace baton::shell {

// The lines typed at earlier prompts, in a file that only its owner can read. Each line is appended
// as it is typed, so shells that run side by side keep all of theirs. A file that cannot be used
// costs only the history.
//
// Threads: one at a time.
class HistoryFile {
 public:
  static constexpr std::size_t kLinesMax = 1000;

  // At BATON_HISTORY, or else ~/.baton_history. There is none if the variable is empty.
  HistoryFile();

  // The latest lines, oldest first. Also shortens a file that has grown long.
  std::vector<std::string> Load() const;
  void Append(const std::string& line) const;

 private:
  std::string path_;
};

}  // namespace baton::shell
