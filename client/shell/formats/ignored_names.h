#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace baton::shell {

// Remembers the first few columns or JSON members that a reader ignored, to name them in a note.
//
// Threads: one at a time.
class IgnoredNames {
 public:
  void Add(std::string_view name);
  void AppendNote(std::string_view noun, std::vector<std::string>& notes) const;

 private:
  std::vector<std::string> names_;
  bool more_ = false;
};

}  // namespace baton::shell
