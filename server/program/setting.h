#pragma once

#include <string>

namespace baton::server {

// A value that somebody gave, not yet checked.
struct Setting {
  std::string name;  // As the flag's, without its dashes.
  std::string value;
  std::string origin;  // For messages: a variable's name, or a file and a line.
};

}  // namespace baton::server
