#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "baton/status.h"
#include "baton/types.h"

namespace baton::shell {

// What a word that is not a keyword stands for, as far as completion cares.
enum class Slot : std::uint8_t { kOther, kCommand, kKey, kPath };

// What the grammar asked for when the words ran out.
struct Expected {
  std::vector<std::string_view> keywords;
  Slot slot = Slot::kOther;
};

// The words of a command that are yet to be read. It keeps the first failure and then looks empty,
// so that the grammar needs no error handling. It also notes what the grammar asks for in vain,
// which gives completion and suggestions without a second description of the language.
//
// Threads: one at a time.
class WordReader {
 public:
  explicit WordReader(std::span<const std::string> words) : rest_(words) {}

  bool done() const { return rest_.empty(); }
  const Status& status() const { return status_; }
  const Expected& expected() const { return expected_; }

  void Reject(std::string reason) { Fail({Code::kInvalidArgument, std::move(reason)}); }
  void RejectNext();

  // Consumes `phrase`, one or two keywords, if it is next.
  bool Accept(std::string_view phrase);
  // Whether there is a word for an optional `slot`.
  bool MayTake(Slot slot);

  // `what` names the word in a failure.
  std::string Word(std::string_view what, Slot slot = Slot::kOther);
  std::string Key(std::string_view what) { return Word(what, Slot::kKey); }
  // For where an empty string would mean that there is none.
  std::string NonEmptyWord(std::string_view what, Slot slot = Slot::kOther);
  std::string Path();
  std::int64_t Integer(std::string_view what);
  std::uint64_t Unsigned(std::string_view what, std::uint64_t least);
  std::chrono::milliseconds Duration();
  // A version, a time, or DURATION ago.
  When PointInPast();

 private:
  void Fail(Status failure);
  void Consume(std::size_t words);
  template <typename T>
  T Take(const Result<T>& parsed);

  std::span<const std::string> rest_;
  std::vector<std::string_view> seen_;
  std::vector<std::string_view> missed_;  // The phrases that the next word is not.
  Expected expected_;
  Status status_;
};

}  // namespace baton::shell
