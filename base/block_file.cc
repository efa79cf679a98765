#include "base/block_file.h"

#include "base/checksum.h"
#include "base/coding.h"
#include "base/error.h"
#include "base/quote.h"
#include "base/units.h"

namespace baton {
namespace {

constexpr std::string_view kBlockMagic = "BATB";
constexpr std::size_t kBlockHeaderBytes = 16;  // The magic, the payload's length, its checksum.

}  // namespace

std::string BlockEncoder::Encode(std::string_view payload) {
  BATON_CHECK(payload.size() <= UINT32_MAX);
  const std::uint64_t checksum = Checksum(payload, seed_ + offset_);
  std::string block;
  block.reserve(kBlockHeaderBytes + payload.size());
  block += kBlockMagic;
  PutFixed(block, static_cast<std::uint32_t>(payload.size()));
  PutFixed(block, checksum);
  block += payload;
  if (offset_ == 0) seed_ = checksum;
  offset_ += block.size();
  return block;
}

Result<std::optional<std::string>> BlockReader::Next() {
  offset_ = next_offset_;
  Result<std::optional<std::string>> payload = ReadBlock(offset_);
  if (!payload.ok() || !*payload) return payload;
  if (offset_ == 0) seed_ = Checksum(**payload);
  next_offset_ = offset_ + kBlockHeaderBytes + (*payload)->size();
  return payload;
}

Result<std::optional<std::string>> BlockReader::ReadBlock(std::uint64_t offset) const {
  const Result<std::string> header = ReadAt(offset, kBlockHeaderBytes);
  BATON_TRY(header);
  if (header->empty()) return std::nullopt;
  Decoder decoder(*header);
  const std::string_view magic = decoder.Bytes(kBlockMagic.size());
  const auto bytes = decoder.Fixed<std::uint32_t>();
  const auto checksum = decoder.Fixed<std::uint64_t>();
  if (!decoder.ok()) return Damage("the file is cut short");
  if (magic != kBlockMagic) {
    return Damage(offset == 0 ? "the file is not one of Baton's" : "a block is damaged");
  }

  Result<std::string> payload = ReadAt(offset + kBlockHeaderBytes, bytes);
  BATON_TRY(payload);
  if (payload->size() < bytes) return Damage("the file is cut short");
  if (Checksum(*payload, seed_ + offset) != checksum) return Damage("checksum mismatch");
  return *std::move(payload);
}

Result<bool> BlockReader::SkipDamage() {
  for (std::uint64_t start = offset_ + 1;; start += kMiB) {
    const auto window = files_->ReadAt(path_, start, kMiB + kBlockMagic.size() - 1);
    BATON_TRY(window);
    if (window->empty()) return false;
    for (std::size_t at = window->find(kBlockMagic); at != std::string::npos;
         at = window->find(kBlockMagic, at + 1)) {
      const Status found = StatusOf(ReadBlock(start + at));
      if (found.code() == Code::kCorruption) continue;
      BATON_TRY(found);
      next_offset_ = start + at;
      return true;
    }
  }
}

Status BlockReader::Damage(std::string_view cause) const {
  return Error(Code::kCorruption, "could not read {}: {} at byte {}", Quote(path_.native()), cause,
               offset_);
}

}  // namespace baton
