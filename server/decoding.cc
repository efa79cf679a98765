#include "server/decoding.h"

#include "base/error.h"
#include "server/monitoring/request_stats.h"

namespace baton::server {
namespace {

// None of our messages contains itself, so the depth is the schema's.
bool CountInto(std::size_t& count, std::string_view bytes, const google::protobuf::Descriptor& type,
               std::size_t fields_max) {
  FieldReader fields(bytes);
  while (const std::optional<FieldReader::Field> field = fields.Next()) {
    if (++count > fields_max) break;
    const auto* const known = type.FindFieldByNumber(field->number);
    if (known == nullptr || known->message_type() == nullptr) continue;
    if (!CountInto(count, field->contents, *known->message_type(), fields_max)) return false;
  }
  return !fields.broken();
}

}  // namespace

Status NotA(std::string_view type) {
  return Error(Code::kInvalidArgument, "the message is not a valid {}", type);
}

Result<std::size_t> CountFields(std::string_view bytes, const google::protobuf::Descriptor& type,
                                std::size_t fields_max) {
  std::size_t count = 0;
  if (!CountInto(count, bytes, type, fields_max)) return NotA(type.full_name());
  if (count <= fields_max) return count;
  return Error(Code::kTooLarge, "the request exceeds the limit of {} fields", fields_max);
}

Status Parse(std::string_view bytes, google::protobuf::Message& message) {
  if (bytes.size() >= kBulkyBytes)
    BATON_TRY(CountFields(bytes, *message.GetDescriptor(), kFieldsMax));
  if (message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return {};
  return NotA(message.GetTypeName());
}

std::optional<FieldReader::Field> FieldReader::Next() {
  enum WireType : std::uint8_t { kVarint = 0, kEightBytes = 1, kDelimited = 2, kFourBytes = 5 };
  if (decoder_.done()) return std::nullopt;
  const std::string_view before = decoder_.rest();
  const std::uint64_t tag = decoder_.Varint();
  Field field;
  switch (tag < 8 || tag > UINT32_MAX ? 7 : tag & 7) {
    case kVarint:
      decoder_.Varint();
      break;
    case kEightBytes:
      decoder_.Bytes(8);
      break;
    case kDelimited:
      field = {.number = static_cast<int>(tag >> 3), .contents = decoder_.String()};
      break;
    case kFourBytes:
      decoder_.Bytes(4);
      break;
    default:
      decoder_.Bytes(before.size());  // More than is left, which marks it as broken.
  }
  if (broken()) return std::nullopt;
  field.whole = before.substr(0, before.size() - decoder_.rest().size());
  return field;
}

Status Incoming::Decode(std::string_view encoded) {
  bytes = encoded.size();
  if (bytes < kBulkyBytes) return Parse(encoded, request);

  std::string rest;
  FieldReader fields(encoded);
  for (std::size_t count = 0; const std::optional<FieldReader::Field> field = fields.Next();
       ++count) {
    if (count > 2 * kFieldsMax) return NotA(request.GetTypeName());
    if (field->number == v1::Request::kApplyFieldNumber) {
      bulky_apply += field->contents;
    } else {
      if (!OperationName(field->number).empty()) bulky_apply.clear();  // The last one counts.
      const Result<std::size_t> within =
          CountFields(field->whole, *v1::Request::descriptor(), kFieldsMax);
      if (!within.ok() && within.status().code() != Code::kTooLarge) return within.status();
      if (within.ok()) {
        count += *within - 1;
        rest += field->whole;
        continue;
      }
      refusal = within.status();
    }
    // An empty one takes its place, so that the request is still known for what it is.
    PutVarint(rest, static_cast<std::uint64_t>(field->number) << 3 | 2);
    PutVarint(rest, 0);
  }
  if (fields.broken() || !request.ParseFromString(rest)) return NotA(request.GetTypeName());
  return {};
}

std::string_view Incoming::key() const {
  if (request.has_get()) return request.get().key();
  if (request.has_put()) return request.put().key();
  if (request.has_add()) return request.add().key();
  return request.delete_().key();
}

}  // namespace baton::server
