#pragma once

#include <string>
#include <string_view>

#include "base/coding.h"
#include "base/error.h"
#include "wal/flush_assembler.h"

namespace baton::wal {

// Records away from the stream, each with its position: a varint and a string, over and over. This
// is what backups and the archive hold.

inline void AppendToBatch(std::string& batch, std::string_view payload, Position end) {
  PutVarint(batch, end);
  PutString(batch, payload);
}

inline Status VisitBatch(std::string_view batch, const RecordVisitor& visit) {
  for (Decoder decoder(batch); !decoder.done();) {
    const Position end = decoder.Varint();
    const std::string_view payload = decoder.String();
    if (!decoder.ok() || end == 0) return Error(Code::kCorruption, "a record is malformed");
    BATON_TRY(visit(payload, end));
  }
  return {};
}

}  // namespace baton::wal
