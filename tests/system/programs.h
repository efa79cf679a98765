#pragma once

// Runs the project's programs to their end.

#include <string>

#include "tests/system/system_test.h"

namespace baton {

struct Ran {
  int exit;
  std::string text;  // Standard output, and then standard error.
};

inline Ran RunProgram(const std::string& program, Strings words) {
  words.insert(words.begin(), ProgramPath(program));
  Process process(words);
  process.CloseInput();
  const int exit = process.Wait();
  return {exit, process.out() + process.err()};
}

inline std::string Succeeds(const Strings& words, const std::string& program = "baton-server") {
  const Ran ran = RunProgram(program, words);
  EXPECT_EQ(ran.exit, 0) << ran.text;
  return ran.text;
}

inline std::string Fails(const Strings& words) {
  const Ran ran = RunProgram("baton-server", words);
  EXPECT_EQ(ran.exit, 1) << ran.text;
  return ran.text;
}

}  // namespace baton
