#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "txn/common/entry_view.h"

namespace baton {

// Takes a scan's rows in place of its Page's items, which cost two strings each. With one, the
// server copies a row once, from its version into the reply.
//
// Threads: the scan's executor.
class RowSink {
 public:
  // The views last only for the call.
  virtual void Add(std::string_view key, const EntryView& entry) = 0;
  // Drops the rows so far, for a scan that starts again.
  virtual void Clear() = 0;

  // The scan sets these if it says that there is more, to tell where that starts.
  std::size_t rows = 0;
  std::string last_key;

 protected:
  ~RowSink() = default;
};

}  // namespace baton
