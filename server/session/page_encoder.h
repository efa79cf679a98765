#pragma once

#include <string_view>

#include "proto/response.h"
#include "txn/read/row_sink.h"

namespace baton::server {

// Encodes a scan's rows as the engine finds them.
//
// Threads: its worker's.
class PageEncoder final : public RowSink {
 public:
  void Add(std::string_view key, const EntryView& entry) override {
    writer_.Add(key, entry.value, entry.version, {entry.expires_at}, entry.metadata);
  }
  void Clear() override { writer_.Clear(); }

  // Once, with what the scan has returned.
  wire::EncodedPage Finish(const Page& page) { return writer_.Finish(page); }

 private:
  wire::PageWriter writer_;
};

}  // namespace baton::server
