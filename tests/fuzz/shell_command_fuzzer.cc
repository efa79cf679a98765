// Any line that is typed or scripted: splitting, parsing, completing, and spelling words back.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "base/quote.h"
#include "baton/check.h"
#include "client/shell/completion.h"
#include "client/shell/parser.h"
#include "client/shell/words.h"

namespace baton::shell {
namespace {

void CheckMessage(const Status& status) {
  BATON_CHECK(IsUtf8(status.message()));
  BATON_CHECK(status.message().find_first_of("\n\r\x1b") == std::string::npos);
}

void CheckLine(const std::string& line) {
  BATON_CHECK(*SplitWords(Spell(line)) == std::vector{line});

  const Result<std::vector<std::string>> words = SplitWords(line);
  CheckMessage(words.status());
  if (words.ok() && !words->empty()) CheckMessage(Parse(*words).status());

  // Completing a file's name would make the run depend on this machine's directories.
  const auto before = SplitWords(line.substr(0, LastWordStart(line)));
  if (!before.ok() || ExpectedAfter(*before).slot == Slot::kPath) return;
  const Completion completion =
      Complete(line, [](const std::string& prefix) { return std::vector{prefix + " \xff"}; });
  if (completion.line == line) return;
  // It changes only the last word, and leaves a line that can be read once its quote is closed.
  Result<std::vector<std::string>> after = SplitWords(completion.line);
  if (!after.ok()) after = SplitWords(completion.line + '"');
  BATON_CHECK(after.ok() && after->size() > before->size());
  BATON_CHECK(std::equal(before->begin(), before->end(), after->begin()));
}

}  // namespace
}  // namespace baton::shell

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  baton::shell::CheckLine({data, data + size});
  return 0;
}
