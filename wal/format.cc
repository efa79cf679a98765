#include "wal/format.h"

#include <fmt/core.h>

#include <charconv>
#include <cstring>

#include "base/checksum.h"

namespace baton::wal {
namespace {

std::uint64_t FrameChecksum(const char* frame, std::size_t payload_bytes, LogId log) {
  const std::string_view bytes(frame, sizeof(FrameHeader) + payload_bytes);
  return Checksum(bytes.substr(sizeof(FrameHeader::checksum)), log);
}

}  // namespace

std::string_view FinishFrame(char* buffer, FrameHeader header, LogId log) {
  std::memcpy(buffer, &header, sizeof header);
  header.checksum = FrameChecksum(buffer, header.payload_bytes, log);
  std::memcpy(buffer, &header.checksum, sizeof header.checksum);

  const std::size_t used = sizeof header + header.payload_bytes;
  const std::size_t padded = PaddedFrameBytes(header.payload_bytes);
  std::memset(buffer + used, 0, padded - used);
  return {buffer, padded};
}

std::optional<Frame> ParseFrame(std::string_view bytes, std::uint64_t segment, std::uint64_t offset,
                                LogId log) {
  FrameHeader header;
  if (bytes.size() < sizeof header) return std::nullopt;
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.magic != FrameHeader::kMagic || header.segment != segment || header.offset != offset ||
      header.payload_bytes > bytes.size() - sizeof header ||
      header.checksum != FrameChecksum(bytes.data(), header.payload_bytes, log)) {
    return std::nullopt;
  }
  return Frame{header, bytes.substr(sizeof header, header.payload_bytes)};
}

std::string SegmentName(std::uint64_t segment) { return fmt::format("{:012}.wal", segment); }

std::optional<std::uint64_t> ParseSegmentName(std::string_view name) {
  std::uint64_t segment = 0;
  std::from_chars(name.data(), name.data() + name.size(), segment);
  if (name != SegmentName(segment)) return std::nullopt;
  return segment;
}

}  // namespace baton::wal
