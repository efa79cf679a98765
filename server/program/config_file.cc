#include "server/program/config_file.h"

#include <toml++/toml.h>

#include <algorithm>
#include <boost/algorithm/string/trim.hpp>
#include <cctype>
#include <cerrno>
#include <fstream>
#include <map>
#include <string>
#include <system_error>

#include "base/error.h"
#include "base/quote.h"

namespace baton::server {
namespace {

using boost::algorithm::trim_copy;

// Anything else might be a list, a comment in another style, or a word processor's quote or space.
bool IsPlainWord(std::string_view word) {
  constexpr std::string_view kPunctuation = "/._-+:@%~[]";
  const bool is_path = word.starts_with('/') || word.starts_with('.');
  const auto plain = [&](char c) {
    const auto byte = static_cast<unsigned char>(c);
    return byte > 0x7f ? is_path : std::isalnum(byte) || kPunctuation.find(c) != std::string::npos;
  };
  return std::ranges::all_of(word, plain) && word.find("\u00a0") == std::string::npos;
}

// Puts a plain word in the quotes that TOML needs. Lines stay where they are, so the parser's
// numbers are those of the file.
Result<std::string> AsToml(const std::string& line) {
  const auto refuse = [](std::string why) {
    return Status(Code::kInvalidArgument, std::move(why));
  };
  if (line.find('\0') != std::string::npos) return refuse("it has zero bytes; save it as UTF-8");
  if (line.find('\r') != std::string::npos) return refuse("it has a lone carriage return");
  if (line.empty() || line.starts_with('#') || line.starts_with(';')) return std::string();

  const std::size_t equals = line.find('=');
  if (equals == std::string::npos) return refuse(QuoteBriefly(line) + " is not `name = value`");
  const std::string name = trim_copy(line.substr(0, equals));
  const std::string rest = line.substr(equals + 1);
  const std::string value = trim_copy(rest.substr(0, std::min(rest.find(" #"), rest.find("\t#"))));
  if (value.starts_with('"') || value.starts_with('\'')) return line;
  if (value.empty()) return refuse(QuoteBriefly(name) + " has no value");
  if (IsPlainWord(value)) return fmt::format("{} = '{}'", name, value);
  return refuse(fmt::format("the value {} is not one plain word: correct it, or put it in quotes",
                            QuoteBriefly(value)));
}

Status CheckValue(const toml::node& node) {
  if (!node.is_string()) return {Code::kInvalidArgument, "no setting has a dot in its name"};
  const std::string& value = node.as_string()->get();
  if (std::ranges::any_of(value, [](unsigned char c) { return std::iscntrl(c); })) {
    return {Code::kInvalidArgument,
            "the value has a control character; write \\\\ for a backslash"};
  }
  // Taken as written, it would be a new and empty directory under the working one.
  if (value.starts_with('~') || value.starts_with('$')) {
    return {Code::kInvalidArgument, "~ and $ are not expanded here; write the value in full"};
  }
  return {};
}

}  // namespace

Result<std::vector<Setting>> ReadConfigFile(const Path& file) {
  const auto origin = [&file](std::size_t line) {
    return fmt::format("{} line {}", Quote(file.native()), line);
  };
  const auto refuse = [&origin](std::size_t line, std::string_view why) {
    return Error(Code::kInvalidArgument, "{}: {}", origin(line), why);
  };

  std::ifstream lines(file);  // It may be a pipe.
  std::string text;
  std::size_t number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (line.starts_with("\ufeff")) line.erase(0, 3);  // A byte order mark.
    const Result<std::string> toml = AsToml(trim_copy(line));
    if (!toml.ok()) return refuse(number, toml.status().message());
    text += *toml + '\n';
  }
  if (!lines.eof()) {
    return Error(Code::kIoError, "could not read the config file {}: {}", Quote(file.native()),
                 std::generic_category().message(errno));
  }

  toml::table table;
  try {
    table = toml::parse(text);
  } catch (const toml::parse_error& error) {
    return refuse(error.source().begin.line, error.description());
  }
  std::map<std::size_t, Setting> by_line;
  for (const auto& [name, node] : table) {
    const std::size_t line = name.source().begin.line;
    if (const Status bad = CheckValue(node); !bad.ok()) return refuse(line, bad.message());
    by_line[line] = {std::string(name.str()), node.as_string()->get(), origin(line)};
  }
  std::vector<Setting> settings;
  settings.reserve(by_line.size());
  for (auto& [line, setting] : by_line) settings.push_back(std::move(setting));
  return settings;
}

}  // namespace baton::server
