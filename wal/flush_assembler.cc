#include "wal/flush_assembler.h"

#include "base/coding.h"
#include "base/error.h"

namespace baton::wal {

Status VisitRecords(std::string_view bytes, Position start, Position after,
                    const RecordVisitor& visit) {
  for (Decoder decoder(bytes); !decoder.done();) {
    const auto header = decoder.Fixed<RecordHeader>();
    const std::string_view payload = decoder.Bytes(header & ~kSkipFlag);
    if (!decoder.ok()) return Error(Code::kCorruption, "a record overruns its frame");
    const Position record_end = start + bytes.size() - decoder.rest().size();
    if ((header & kSkipFlag) == 0 && record_end > after) BATON_TRY(visit(payload, record_end));
  }
  return {};
}

const Flush* FlushAssembler::Add(const Frame& frame) {
  const FrameHeader& header = frame.header;
  if (frame.has(FrameHeader::kFirst)) {
    flush_.start = header.start;
    flush_.bytes.clear();
    flush_.follows = header.durable;
    flush_.place = {header.segment, header.offset};
    open_ = true;
  } else if (!open_ || flush_.end() != header.start) {
    open_ = false;
    return nullptr;
  }
  flush_.bytes += frame.payload;
  open_ = !frame.has(FrameHeader::kLast);
  return open_ ? nullptr : &flush_;
}

}  // namespace baton::wal
