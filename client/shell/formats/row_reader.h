#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "client/shell/formats/format.h"
#include "client/shell/formats/line_reader.h"

namespace baton::shell {

struct Row {
  Operation put;
  std::uint64_t line = 0;        // Where it starts.
  UnixMillis delayed_until = 0;  // A put takes a delay, which can be known only when it is sent.
};

// The rows of a file to import, in memory that does not grow with it. What is ambiguous or broken
// is a failure that names the line; what is merely left out is a note.
//
// Threads: one at a time.
class RowReader {
 public:
  static Result<std::unique_ptr<RowReader>> Open(ByteSource source, const ReadOptions& options);

  virtual ~RowReader() = default;

  // Returns nothing at the end of the file. Do not call it again after a failure.
  virtual Result<std::optional<Row>> Next() = 0;

  // What the user should know of how the rows so far were read. There are never more than a few.
  virtual std::vector<std::string> Notes() const = 0;
};

// The reader of each format, which RowReader::Open chooses between.
std::unique_ptr<RowReader> ReadJsonLines(std::unique_ptr<LineReader> lines, ReadOptions options);
Result<std::unique_ptr<RowReader>> ReadCsv(std::unique_ptr<LineReader> lines, ReadOptions options);

}  // namespace baton::shell
