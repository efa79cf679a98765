#include "tests/client/shell/shell_test.h"

#include <algorithm>
#include <fstream>
#include <sstream>
#include <utility>

namespace baton {

std::vector<Json> Transcript::Lines() const {
  std::vector<Json> lines;
  std::istringstream text(out);
  for (std::string line; std::getline(text, line);) lines.push_back(Json::parse(line));
  return lines;
}

std::string Transcript::Codes() const {
  std::string codes;
  for (const Json& line : Lines()) codes += (codes.empty() ? "" : " ") + line.value("code", "ok");
  return codes;
}

Strings Shell::CommandLine(Strings words) const {
  words.insert(words.begin(), {ProgramPath("baton"), "--address", server_.address()});
  return words;
}

Transcript Shell::Baton(Strings words, const std::string& input) const {
  Process shell(CommandLine(std::move(words)));
  shell.Write(input);
  shell.CloseInput();
  return {shell.Wait(), shell.out(), shell.err()};
}

Transcript Shell::Script(const std::string& input) const {
  return Baton({"--json", "--keep-going"}, input);
}

Json Shell::Answer(Strings words, const std::string& input) const {
  words.insert(words.begin(), "--json");
  const Transcript transcript = Baton(std::move(words), input);
  Json answer = Json::parse(transcript.out);
  EXPECT_EQ(transcript.exit, answer["ok"] == true ? 0 : 1);
  return answer;
}

std::string Shell::WriteFile(const std::string& name, const std::string& bytes) const {
  std::ofstream(PathOf(name)) << bytes;
  return PathOf(name);
}

std::string Shell::ReadFile(const std::string& name) const {
  std::ostringstream bytes;
  bytes << std::ifstream(PathOf(name)).rdbuf();
  return bytes.str();
}

Strings Shell::Files() const {
  Strings names;
  for (const auto& entry : std::filesystem::directory_iterator(directory_.path())) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

testing::AssertionResult Contains(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "there is no " << part << " in:\n" << text;
}

}  // namespace baton
