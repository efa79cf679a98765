#include "client/shell/completion.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <system_error>

#include "base/quote.h"
#include "client/shell/parser.h"
#include "client/shell/transfer/descriptor.h"
#include "client/shell/words.h"

namespace baton::shell {
namespace {

// The bytes of a word whose quote may still be open.
std::optional<std::string> ReadBegunWord(std::string_view text) {
  for (const char* const closing : {"", "\"", "'"}) {
    // After another word, so that it is no comment.
    const auto words = SplitWords("_ " + std::string(text) + closing);
    if (words.ok()) return text.empty() ? "" : words->back();
  }
  return std::nullopt;
}

std::vector<std::string> PathsStartingWith(const std::string& begun) {
  const std::string directory = begun.substr(0, begun.rfind('/') + 1);
  std::vector<std::string> paths;
  std::error_code error;
  std::filesystem::directory_iterator entry(directory.empty() ? "." : ExpandHome(directory), error);
  for (; !error && entry != end(entry); entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.') && begun == directory) continue;
    if (!(directory + name).starts_with(begun)) continue;
    std::error_code ignored;
    paths.push_back(directory + name + (entry->is_directory(ignored) ? "/" : ""));
  }
  return paths;
}

// Cut at a whole character, unless the choices are not text.
std::string SharedStart(const std::vector<std::string>& sorted, std::size_t least) {
  const std::string& first = sorted.front();
  std::string shared(first.begin(), std::ranges::mismatch(first, sorted.back()).in1);
  while (shared.size() > least && IsUtf8(first) && !IsUtf8(shared)) shared.pop_back();
  return shared;
}

}  // namespace

Completion Complete(std::string_view line, const KeyLister& list_keys) {
  Completion completion{std::string(line)};
  const std::string_view head = line.substr(0, LastWordStart(line));
  const Result<std::vector<std::string>> words = SplitWords(head);
  const std::optional<std::string> begun = ReadBegunWord(line.substr(head.size()));
  const bool comment = words.ok() && words->empty() && line.find('#') != std::string_view::npos;
  if (!words.ok() || !begun || comment) return completion;

  Expected expected = ExpectedAfter(*words);
  if (expected.slot == Slot::kCommand) {
    for (const Syntax& syntax : AllSyntax()) expected.keywords.push_back(syntax.word);
  }
  std::vector<std::string> keywords;
  for (const std::string_view keyword : expected.keywords) {
    if (IsKeyword(*begun, keyword.substr(0, begun->size()))) keywords.emplace_back(keyword);
  }
  std::vector<std::string> all;
  if (expected.slot == Slot::kKey) all = list_keys(*begun);
  if (expected.slot == Slot::kPath) all = PathsStartingWith(*begun);
  const bool only_keywords = all.empty();

  completion.choices = keywords;
  for (const std::string& name : all) completion.choices.push_back(Spell(name));
  all.insert(all.end(), keywords.begin(), keywords.end());
  for (std::vector<std::string>* const list : {&all, &completion.choices}) {
    std::ranges::sort(*list);
    list->erase(std::unique(list->begin(), list->end()), list->end());
  }
  if (all.empty()) return completion;

  const std::string shared = SharedStart(all, begun->size());
  const bool directory = expected.slot == Slot::kPath && shared.ends_with('/');
  const bool whole = all.size() == 1 && !directory;
  if (whole || shared.size() > begun->size()) {
    completion.line = std::string(head) + (only_keywords ? shared : Spell(shared));
    if (whole) {
      completion.line += ' ';
    } else if (completion.line.ends_with('"')) {
      completion.line.pop_back();  // The rest of the word belongs inside the quotes.
    }
  }
  return completion;
}

}  // namespace baton::shell
