// Any file given to `import`, and the same bytes as a key and a value that `export` writes.

#include <cstddef>
#include <cstdint>
#include <string>

#include "base/quote.h"
#include "baton/check.h"
#include "client/shell/formats/row_writer.h"
#include "tests/client/shell/read_rows.h"

namespace baton::shell {
namespace {

void CheckRoundTrip(const Item& item) {
  for (const Format format :
       {Format::kJsonLines, Format::kCsv, Format::kTsv, Format::kSpreadsheet, Format::kRawCsv}) {
    std::string file = FileHeader(format);
    AppendRow(format, item, file);
    const Reading reading = ReadRows(file, {}, SIZE_MAX);
    BATON_CHECK(reading.failure.ok() && reading.notes.empty() && reading.rows.size() == 1);
    const Operation& put = reading.rows.front().put;
    BATON_CHECK(put.key == item.key && put.value == item.value);
    BATON_CHECK(put.expires_at == item.lifetime.expires_at);
  }
}

void CheckFile(const std::string& file) {
  const Reading reading = ReadRows(file, {}, SIZE_MAX);
  BATON_CHECK(ReadRows(file, {}, 1 + file.size() % 61).Summary() == reading.Summary());
  const std::string& message = reading.failure.message();
  BATON_CHECK(IsUtf8(message) && message.find_first_of("\n\r\x1b") == std::string::npos);
  BATON_CHECK(reading.failure.ok() || message.starts_with("line ") ||
              message.starts_with("the file "));

  if (!reading.rows.empty()) {
    constexpr UnixMillis kYear10000 = 253'402'300'800'000;  // `import` refuses far earlier ones.
    const Operation& put = reading.rows.back().put;
    CheckRoundTrip({put.key, put.value, 0, {put.expires_at % kYear10000}});
  } else if (!file.empty()) {
    CheckRoundTrip({file.substr(file.size() / 2), file.substr(0, file.size() / 2)});
  }
}

}  // namespace
}  // namespace baton::shell

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  baton::shell::CheckFile({data, data + size});
  return 0;
}
