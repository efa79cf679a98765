#include "storage/versions/row.h"

namespace baton {
namespace {

// The first byte of stored metadata says which of its fields follow.
constexpr unsigned kHasLineage = 1;
constexpr unsigned kHasLease = 2;
constexpr unsigned kHasDelay = 4;

enum class ChangeKind : std::uint8_t { kPut = 0, kDelete = 1, kExpire = 2 };

}  // namespace

void PutMetadata(Encoder& out, const Metadata& metadata) {
  const unsigned has = (metadata.writes > 1 ? kHasLineage : 0) |
                       (metadata.lease != 0 ? kHasLease : 0) |
                       (metadata.delayed_until != 0 ? kHasDelay : 0);
  out.Byte(has);
  if ((has & kHasLineage) != 0) {
    out.Varint(metadata.created);
    out.Varint(metadata.writes);
  }
  if ((has & kHasLease) != 0) out.Varint(metadata.lease);
  if ((has & kHasDelay) != 0) out.Varint(metadata.delayed_until);
}

bool TakeMetadata(Decoder& decoder, Metadata& metadata) {
  const unsigned has = decoder.Fixed<std::uint8_t>();
  metadata = {};
  if ((has & kHasLineage) != 0) {
    metadata.created = decoder.Varint();
    metadata.writes = decoder.Varint();
  }
  if ((has & kHasLease) != 0) metadata.lease = decoder.Varint();
  if ((has & kHasDelay) != 0) metadata.delayed_until = static_cast<UnixMillis>(decoder.Varint());
  return decoder.ok() && has <= (kHasLineage | kHasLease | kHasDelay) &&
         metadata.delayed_until >= 0;
}

void PutChange(std::string& out, const Row& row) {
  using enum ChangeKind;
  constexpr std::size_t kOverheadBytes = 1 + 5 * kVarintBytesMax + kMetadataBytesMax;
  Encoder change(out, kOverheadBytes + row.writer.size() + row.value.value_or("").size());
  change.Varint(row.commit);
  change.Byte(static_cast<unsigned>(row.value ? kPut : row.expired ? kExpire : kDelete));
  change.Varint(row.time);
  change.String(row.writer);
  if (!row.value) return;
  change.Varint(row.expires_at);
  PutMetadata(change, row.metadata);
  change.String(*row.value);
}

bool TakeChange(Decoder& decoder, Row& row) {
  row = {row.space, row.key, std::nullopt, decoder.Varint(), 0};
  const auto kind = static_cast<ChangeKind>(decoder.Fixed<std::uint8_t>());
  row.expired = kind == ChangeKind::kExpire;
  row.time = static_cast<UnixMillis>(decoder.Varint());
  row.writer = decoder.String();
  if (kind != ChangeKind::kPut) return decoder.ok() && kind <= ChangeKind::kExpire;
  row.expires_at = static_cast<UnixMillis>(decoder.Varint());
  if (!TakeMetadata(decoder, row.metadata)) return false;
  row.metadata = WithCreation(row.metadata, row.commit);
  row.value = decoder.String();
  return decoder.ok() && row.expires_at >= 0;
}

}  // namespace baton
