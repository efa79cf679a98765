#include "client/shell/words.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/quote.h"

namespace baton::shell {
namespace {

constexpr std::string_view kSpaces = " \t";

char TakeFirst(std::string_view& rest) {
  const char first = rest.front();
  rest.remove_prefix(1);
  return first;
}

// `rest` follows a backslash, and is not empty.
Result<char> TakeEscape(std::string_view& rest) {
  const char letter = TakeFirst(rest);
  if (letter == 'n') return '\n';
  if (letter == 't') return '\t';
  if (letter == '"' || letter == '\\') return letter;
  if (letter != 'x') {
    return Error(Code::kInvalidArgument,
                 R"(a backslash before {} is no escape; there are \xNN, \n, \t, \" and \\)",
                 Quote({&letter, 1}));
  }
  unsigned char byte = 0;
  if (rest.size() < 2 ||
      std::from_chars(rest.data(), rest.data() + 2, byte, 16).ptr != rest.data() + 2) {
    return Error(Code::kInvalidArgument, R"(\x needs two hexadecimal digits)");
  }
  rest.remove_prefix(2);
  return static_cast<char>(byte);
}

// `rest` follows the opening `quote`.
Status AppendQuoted(std::string_view& rest, char quote, std::string& word) {
  while (!rest.empty()) {
    const char next = TakeFirst(rest);
    if (next == quote) return {};
    if (next == '\\' && quote == '"' && !rest.empty()) {
      const Result<char> escaped = TakeEscape(rest);
      BATON_TRY(escaped);
      word += *escaped;
    } else {
      word += next;
    }
  }
  return Error(Code::kInvalidArgument, "a {} quote is not closed",
               quote == '"' ? "double" : "single");
}

bool StartsWithQuote(std::string_view text) {
  return text.starts_with('"') || text.starts_with('\'');
}

// Quotes stand around a whole word. To drop them from the middle of one, as other shells do, would
// turn {"name":"ada"} into {name:ada}.
Result<std::string> TakeWord(std::string_view& rest) {
  const std::string_view start = rest;
  std::string word;
  if (StartsWithQuote(rest)) {
    const char quote = TakeFirst(rest);
    BATON_TRY(AppendQuoted(rest, quote, word));
  } else {
    word = rest.substr(0, rest.find_first_of(" \t\"'"));
    rest.remove_prefix(word.size());
  }
  if (rest.empty() || kSpaces.find(rest.front()) != std::string_view::npos) return word;
  return Error(
      Code::kInvalidArgument,
      R"(a quote is in the middle of the word {}; put quotes around the whole word, as )"
      R"(in '{{"name":"ada"}}' or "it's")",
      QuoteBriefly(start.substr(0, start.find_first_of(kSpaces, start.size() - rest.size()))));
}

}  // namespace

Result<std::vector<std::string>> SplitWords(std::string_view line) {
  std::vector<std::string> words;
  while (true) {
    line.remove_prefix(std::min(line.find_first_not_of(kSpaces), line.size()));
    if (line.empty() || (words.empty() && line.starts_with('#'))) return words;
    Result<std::string> word = TakeWord(line);
    BATON_TRY(word);
    words.push_back(*std::move(word));
  }
}

std::size_t LastWordStart(std::string_view line) {
  for (std::string_view rest = line;;) {
    rest.remove_prefix(std::min(rest.find_first_not_of(kSpaces), rest.size()));
    const std::size_t start = line.size() - rest.size();
    if (!TakeWord(rest).ok() || rest.empty()) return start;
  }
}

std::string Spell(std::string_view bytes) {
  std::string quoted = Quote(bytes);
  const bool needs_escapes = quoted.size() != bytes.size() + 2;
  // The shell's own remarks, such as (absent), are in parentheses.
  if (needs_escapes || bytes.empty() || bytes.find_first_of(" '") != std::string_view::npos ||
      bytes.starts_with('(') || bytes.starts_with('#')) {
    return quoted;
  }
  return std::string(bytes);
}

bool IsKeyword(std::string_view word, std::string_view keyword) {
  return std::ranges::equal(word, keyword, {}, absl::ascii_tolower);
}

}  // namespace baton::shell
