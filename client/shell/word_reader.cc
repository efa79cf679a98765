#include "client/shell/word_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/edit_distance.h"
#include "base/quote.h"
#include "base/time_text.h"
#include "base/units.h"
#include "client/shell/words.h"

namespace baton::shell {

void WordReader::Fail(Status failure) {
  if (status_.ok()) status_ = std::move(failure);
  rest_ = {};
}

void WordReader::Consume(std::size_t words) {
  rest_ = rest_.subspan(words);
  missed_.clear();
}

template <typename T>
T WordReader::Take(const Result<T>& parsed) {
  if (parsed.ok()) return *parsed;
  // NOT_A_NUMBER is for a stored value, not a typed one.
  const bool overflow = parsed.status().code() == Code::kOutOfRange;
  Fail({overflow ? Code::kOutOfRange : Code::kInvalidArgument, parsed.status().message()});
  return {};
}

void WordReader::RejectNext() {
  std::string suggestion;
  std::pair fewest(SIZE_MAX, SIZE_MAX);
  for (const std::string_view phrase : missed_) {
    const std::size_t space = phrase.find(' ');
    const std::optional<std::size_t> first = EditDistance(rest_[0], phrase.substr(0, space));
    if (!first) continue;
    std::pair edits(*first, std::size_t{0});
    if (space != std::string_view::npos && rest_.size() > 1) {
      edits.second = EditDistance(rest_[1], phrase.substr(space + 1)).value_or(phrase.size());
    }
    if (edits >= fewest) continue;
    fewest = edits;
    suggestion = fmt::format(" (did you mean `{}`?)", phrase);
  }
  Reject("unexpected " + QuoteBriefly(rest_.front()) + suggestion);
}

bool WordReader::Accept(std::string_view phrase) {
  const std::size_t space = phrase.find(' ');
  const std::string_view second = space == std::string_view::npos ? "" : phrase.substr(space + 1);
  const std::size_t length = second.empty() ? 1 : 2;
  const bool starts = !done() && IsKeyword(rest_[0], phrase.substr(0, space));
  const bool repeated = std::ranges::count(seen_, phrase) != 0;
  if (starts && rest_.size() >= length && (second.empty() || IsKeyword(rest_[1], second))) {
    Consume(length);
    if (repeated) Reject(fmt::format("`{}` is given twice", phrase));
    seen_.push_back(phrase);
    return true;
  }
  if (!status_.ok() || repeated) return false;
  missed_.push_back(phrase);
  if (done()) expected_.keywords.push_back(phrase);
  if (starts && rest_.size() == 1) expected_.keywords.push_back(second);
  return false;
}

bool WordReader::MayTake(Slot slot) {
  if (done() && status_.ok()) expected_.slot = slot;
  return !done();
}

std::string WordReader::Word(std::string_view what, Slot slot) {
  if (!MayTake(slot)) {
    Reject(fmt::format("{} is missing", what));
    return {};
  }
  std::string word = rest_.front();
  Consume(1);
  return word;
}

std::string WordReader::NonEmptyWord(std::string_view what, Slot slot) {
  std::string word = Word(what, slot);
  if (word.empty()) Reject(fmt::format("{} cannot be empty", what));
  return word;
}

std::string WordReader::Path() {
  std::string path = NonEmptyWord("the file's name", Slot::kPath);
  if (path.find('\0') != std::string::npos) Reject("a file's name cannot have a zero byte");
  return path;
}

std::int64_t WordReader::Integer(std::string_view what) { return Take(ParseInteger(Word(what))); }

std::uint64_t WordReader::Unsigned(std::string_view what, std::uint64_t least) {
  const std::string word = Word(what);
  const char* const end = word.data() + word.size();
  std::uint64_t number = 0;
  const auto [rest, error] = std::from_chars(word.data(), end, number);
  if (error != std::errc() || rest != end || number < least) {
    Reject(
        fmt::format("{} must be a whole number from {}, not {}", what, least, QuoteBriefly(word)));
  }
  return number;
}

std::chrono::milliseconds WordReader::Duration() {
  return Take(ParseDuration(Word("the duration")));
}

When WordReader::PointInPast() {
  constexpr std::string_view kDigits = "0123456789";
  const std::string_view next = done() ? std::string_view() : rest_[0];
  const bool ago = rest_.size() > 1 && IsKeyword(rest_[1], "ago");
  const std::size_t digits = next.find_first_not_of(kDigits);
  if (!ago && !next.empty() && digits == std::string_view::npos) {
    return When::Version(Unsigned("the version", 0));
  }
  if (ago || ParseDuration(next).ok()) {
    const When when = When::Ago(Duration());
    if (!Accept("ago")) Reject(fmt::format("{} needs `ago` after it", QuoteBriefly(next)));
    std::erase(seen_, "ago");  // A command may name two points.
    return when;
  }
  const std::string word = Word("the version or time");
  if (digits == 4 && word[digits] == '-') return When::Time(Take(ParseTime(word)));
  Reject(fmt::format("{} is not a version, a time such as 2031-01-02T03:04:05Z, or DURATION ago",
                     QuoteBriefly(word)));
  return {};
}

}  // namespace baton::shell
