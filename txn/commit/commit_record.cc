#include "txn/commit/commit_record.h"

#include "base/coding.h"
#include "base/error.h"

namespace baton {
namespace {

// A mutation's first byte.
constexpr unsigned kKindMask = 0x03;
constexpr unsigned kExpiresFlag = 0x04;
constexpr unsigned kMetadataFlag = 0x08;
constexpr unsigned kSpaceShift = 4;

// No mutation starts with this.
constexpr char kWriterTag = 0x03;

// The first byte, two lengths that fit 32 bits, a time and the metadata.
static_assert(1 + 2 * 5 + kVarintBytesMax + kMetadataBytesMax <= kMutationOverheadBytes);

}  // namespace

void BeginCommitRecord(std::string& record, UnixMillis time, std::string_view writer) {
  Encoder out(record, kMutationOverheadBytes + writer.size());
  out.Varint(time);
  if (writer.empty()) return;
  out.Byte(kWriterTag);
  out.String(writer);
}

void AppendMutation(std::string& record, const Mutation& mutation) {
  const bool expires = mutation.expires_at != 0;
  const bool has_metadata = IsWorthStoring(mutation.metadata);
  Encoder out(record, kMutationOverheadBytes + mutation.key.size() + mutation.value.size());
  out.Byte(static_cast<unsigned>(mutation.kind) | (expires ? kExpiresFlag : 0) |
           (has_metadata ? kMetadataFlag : 0) |
           static_cast<unsigned>(mutation.space) << kSpaceShift);
  out.String(mutation.key);
  if (mutation.kind == Mutation::Kind::kPut) out.String(mutation.value);
  if (expires) out.Varint(mutation.expires_at);
  if (has_metadata) PutMetadata(out, mutation.metadata);
}

CommitReader::CommitReader(std::string_view record) : decoder_(record) {
  if (record.empty()) return;
  time_ = static_cast<UnixMillis>(decoder_.Varint());
  if (decoder_.rest().starts_with(kWriterTag)) {
    decoder_.Bytes(1);
    writer_ = decoder_.String();
  }
  malformed_ = decoder_.done();
}

Row CommitReader::ChangeOf(const Mutation& mutation, Position commit) const {
  Row change = mutation.At(commit);
  change.time = time_;
  change.writer = writer_;
  change.expired = mutation.kind == Mutation::Kind::kExpire;
  return change;
}

std::optional<Mutation> CommitReader::Next() {
  if (malformed_ || decoder_.done()) return std::nullopt;
  const unsigned tag = decoder_.Fixed<std::uint8_t>();
  Mutation mutation{static_cast<Mutation::Kind>(tag & kKindMask),
                    static_cast<KeySpace>(tag >> kSpaceShift), decoder_.String()};
  if (mutation.kind == Mutation::Kind::kPut) mutation.value = decoder_.String();
  if ((tag & kExpiresFlag) != 0) mutation.expires_at = static_cast<UnixMillis>(decoder_.Varint());
  const bool sound = (tag & kMetadataFlag) == 0 || TakeMetadata(decoder_, mutation.metadata);

  malformed_ = !sound || !decoder_.ok() || mutation.kind > Mutation::Kind::kExpire ||
               mutation.value.size() > Version::kValueBytesMax ||
               (tag >> kSpaceShift) >= kStoredSpaceCount || mutation.key.empty() ||
               mutation.key.size() > Record::kKeyBytesMax || mutation.expires_at < 0;
  if (malformed_) return std::nullopt;
  return mutation;
}

Status CommitReader::Check() {
  while (Next()) {
  }
  return malformed_ ? Error(Code::kCorruption, "a commit record is malformed") : Status();
}

}  // namespace baton
