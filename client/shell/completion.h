#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace baton::shell {

struct Completion {
  std::string line;                  // Extended by as much as all choices share.
  std::vector<std::string> choices;  // As they would be typed, sorted.
};

// Some of the keys that start with a prefix, among them the first and the last.
using KeyLister = std::function<std::vector<std::string>(const std::string& prefix)>;

// Completes the last word of `line` as a command, a keyword, a key or a file's name.
Completion Complete(std::string_view line, const KeyLister& list_keys);

}  // namespace baton::shell
