#include "wal/entry.h"

#include <algorithm>

#include "base/coding.h"

namespace baton::wal {
namespace {

// No log gets this far, and nothing that is added to such a number overflows.
constexpr std::uint64_t kNumberMax = std::uint64_t{1} << 62;

void PutId(std::string& out, EntryId id) {
  PutVarint(out, id.index);
  PutVarint(out, id.term);
}

EntryId TakeId(Decoder& decoder) { return {decoder.Varint(), decoder.Varint()}; }

}  // namespace

EntryId EntryBatch::last() const {
  if (entries.empty()) return previous;
  return {previous.index + entries.size(), entries.back().term};
}

Position EntryBatch::end() const {
  Position end = start;
  for (const LogEntry& entry : entries) end += entry.length();
  return end;
}

std::string EntryBatch::Encode() const {
  std::size_t size = 6 * kVarintBytesMax;
  for (const LogEntry& entry : entries) size += 3 * kVarintBytesMax + entry.bytes().size();
  std::string bytes;
  bytes.reserve(size);
  PutId(bytes, before);
  PutId(bytes, previous);
  PutVarint(bytes, start);
  PutVarint(bytes, commit);
  for (const LogEntry& entry : entries) {
    PutVarint(bytes, entry.term);
    PutFixed(bytes, static_cast<std::uint8_t>(entry.kind));
    PutString(bytes, entry.bytes());
  }
  return bytes;
}

std::optional<EntryBatch> EntryBatch::Decode(std::string_view bytes) {
  Decoder decoder(bytes);
  EntryBatch batch{TakeId(decoder), TakeId(decoder), decoder.Varint(), decoder.Varint()};
  while (!decoder.done()) {
    LogEntry entry{decoder.Varint(), static_cast<LogEntry::Kind>(decoder.Fixed<std::uint8_t>())};
    if (entry.kind > LogEntry::kLastKind) return std::nullopt;
    if (const std::string_view payload = decoder.String(); !payload.empty()) {
      entry.payload = std::make_shared<const std::string>(payload);
    }
    batch.entries.push_back(std::move(entry));
  }
  if (!decoder.ok() || batch.previous.index > batch.before.index ||
      std::max(batch.before.index, batch.start) > kNumberMax || batch.commit > batch.last().index) {
    return std::nullopt;
  }
  return batch;
}

void EntrySummary::Add(EntryId id, const LogEntry& entry) {
  last = id;
  if (entry.kind == LogEntry::Kind::kMembership) {
    membership_index = id.index;
    membership = entry.bytes();
  } else if (entry.kind == LogEntry::Kind::kCompaction) {
    floor = std::max(floor, Decoder(entry.bytes()).Varint());
  }
}

std::string EntrySummary::Encode() const {
  std::string bytes;
  PutId(bytes, last);
  PutVarint(bytes, membership_index);
  PutString(bytes, membership);
  PutVarint(bytes, floor);
  return bytes;
}

std::optional<EntrySummary> EntrySummary::Decode(std::string_view bytes) {
  if (bytes.empty()) return EntrySummary();
  Decoder decoder(bytes);
  EntrySummary summary{TakeId(decoder), decoder.Varint(), std::string(decoder.String()),
                       decoder.Varint()};
  if (!decoder.ok() || !decoder.done() || summary.last.index > kNumberMax ||
      summary.membership_index > summary.last.index) {
    return std::nullopt;
  }
  return summary;
}

}  // namespace baton::wal
