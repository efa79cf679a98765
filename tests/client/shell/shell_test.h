#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/temp_dir.h"
#include "tests/system/system_test.h"

namespace baton {

using Json = nlohmann::json;

struct Transcript {
  int exit;
  std::string out;
  std::string err;

  std::vector<Json> Lines() const;
  // Each line's code, or "ok", separated by spaces.
  std::string Codes() const;
};

// The `baton` program, with a server and a directory of the test's own.
class Shell : public SystemTest {
 protected:
  explicit Shell(Strings flags = {}) : SystemTest(std::move(flags)) {}

  Strings CommandLine(Strings words) const;
  Transcript Baton(Strings words, const std::string& input = "") const;
  Transcript Script(const std::string& input) const;                // With --json and --keep-going.
  Json Answer(Strings words, const std::string& input = "") const;  // Of one command, with --json.

  // Each takes the name of a file in the directory. The first two give its path.
  std::string PathOf(const std::string& name) const { return directory_.path() / name; }
  std::string WriteFile(const std::string& name, const std::string& bytes) const;
  std::string ReadFile(const std::string& name) const;
  Strings Files() const;

 private:
  TempDir directory_;
};

testing::AssertionResult Contains(const std::string& text, const std::string& part);

}  // namespace baton
