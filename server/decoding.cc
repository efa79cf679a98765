#include "server/decoding.h"

#include "base/error.h"

namespace baton::server {

Status NotA(std::string_view type) {
  return Error(Code::kInvalidArgument, "the message is not a valid {}", type);
}

Status Parse(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) return {};
  return NotA(message.GetTypeName());
}

std::optional<FieldReader::Field> FieldReader::Next() {
  enum WireType : std::uint8_t { kVarint = 0, kEightBytes = 1, kDelimited = 2, kFourBytes = 5 };
  if (decoder_.done()) return std::nullopt;
  const std::string_view before = decoder_.rest();
  const std::uint64_t tag = decoder_.Varint();
  Field field;
  switch (tag < 8 ? ~tag : tag & 7) {  // No field has the number 0.
    case kVarint:
      decoder_.Varint();
      break;
    case kEightBytes:
      decoder_.Bytes(8);
      break;
    case kDelimited:
      field = {.number = tag >> 3, .contents = decoder_.String()};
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

  // Decoding the fields one after another is decoding the whole.
  FieldReader fields(encoded);
  bool valid = true;
  while (const std::optional<FieldReader::Field> field = fields.Next()) {
    if (field->number == v1::Request::kApplyFieldNumber) {
      request.mutable_apply();
      bulky_apply += field->contents;
      continue;
    }
    google::protobuf::io::CodedInputStream input(
        reinterpret_cast<const std::uint8_t*>(field->whole.data()),
        static_cast<int>(field->whole.size()));
    valid = valid && request.MergeFromCodedStream(&input);
    if (!request.has_apply()) bulky_apply.clear();
  }
  return valid && !fields.broken() ? Status() : NotA(request.GetTypeName());
}

}  // namespace baton::server
