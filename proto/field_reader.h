#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "base/coding.h"
#include "proto/fields.h"

namespace baton::wire {

struct Field {
  int field() const { return static_cast<int>(tag >> 3); }
  bool has_bytes() const { return tag == BytesTag(field()); }
  std::int64_t int64() const { return static_cast<std::int64_t>(number); }
  std::int64_t sint64() const { return static_cast<std::int64_t>(number >> 1 ^ -(number & 1)); }

  std::uint32_t tag = 0;
  std::uint64_t number = 0;  // Set if the tag is a NumberTag.
  std::string_view bytes;    // Set if the tag is a BytesTag.
};

// Reads the top-level fields of a message, whose bytes need not be trusted.
//
// Threads: one at a time.
class FieldReader {
 public:
  explicit FieldReader(std::string_view message) : decoder_(message) {}

  // Returns false at the end, or where the message is broken. Inlined, it keeps the field in
  // registers. A std::optional would go through memory, and stall the processor for each field.
  [[gnu::always_inline]] bool Next(Field& field) {
    if (decoder_.done()) return false;
    ReadField(decoder_, decoder_.Varint(), 0, field);
    return !broken();
  }

  bool done() const { return decoder_.done(); }
  bool broken() const { return !decoder_.ok(); }

 private:
  enum WireType : std::uint8_t {
    kVarint = 0,
    kFixed64 = 1,
    kLengthDelimited = 2,
    kGroupStart = 3,
    kGroupEnd = 4,
    kFixed32 = 5,
  };
  static constexpr int kGroupDepthMax = 100;  // As in protobuf.

  // A Decoder fails when it is asked for more bytes than it has left.
  static void MarkBroken(Decoder& in) { in.Bytes(UINT64_MAX); }

  // Reads what follows `tag`, inside `depth` groups.
  [[gnu::always_inline]] static void ReadField(Decoder& in, std::uint64_t tag, int depth,
                                               Field& field) {
    field = {static_cast<std::uint32_t>(tag)};
    switch (tag < NumberTag(1) || tag > UINT32_MAX ? 7 : tag & 7) {
      case kVarint:
        field.number = in.Varint();
        break;
      case kLengthDelimited:
        field.bytes = in.String();
        break;
      case kFixed64:
        in.Bytes(8);
        break;
      case kFixed32:
        in.Bytes(4);
        break;
      case kGroupStart:
        in = SkipGroup(in, NumberTag(field.field()) | kGroupEnd, depth + 1);
        break;
      default:
        MarkBroken(in);
    }
  }

  // Our messages have no groups, so each is an unknown field. The decoder is passed by value, since
  // taking its address would keep it out of registers for every other field.
  [[gnu::cold, gnu::noinline]] static Decoder SkipGroup(Decoder in, std::uint32_t end_tag,
                                                        int depth) {
    if (depth > kGroupDepthMax) MarkBroken(in);
    for (Field skipped; in.ok();) {
      const std::uint64_t tag = in.Varint();
      if (tag == end_tag) break;
      ReadField(in, tag, depth, skipped);
    }
    return in;
  }

  Decoder decoder_;
};

// Returns false if the message is broken. The fields before the damage have been visited by then.
template <typename Visit>
[[nodiscard]] bool ForEachField(std::string_view message, Visit visit) {
  FieldReader reader(message);
  for (Field field; reader.Next(field);) visit(std::as_const(field));
  return !reader.broken();
}

// As ForEachField, but the messages in the field `nested` go to `read(bytes)`, which returns false
// if one is broken.
template <typename Read, typename Visit>
[[nodiscard]] bool ForEachSubmessage(std::string_view message, int nested, Read read, Visit visit) {
  FieldReader reader(message);
  for (Field field; reader.Next(field);) {
    if (field.tag != BytesTag(nested)) {
      visit(std::as_const(field));
    } else if (!read(field.bytes)) {
      return false;
    }
  }
  return !reader.broken();
}

// Counts the strings or messages in a repeated field. In a broken message, it stops at the damage.
inline std::size_t CountFields(std::string_view message, int repeated) {
  std::size_t count = 0;
  (void)ForEachField(message,
                     [&](const Field& field) { count += field.tag == BytesTag(repeated) ? 1 : 0; });
  return count;
}

// Collects the bytes of a message field, or of a `oneof` of message fields, by protobuf's rules: if
// the same field comes twice, its two parts are merged, and another field of the `oneof` replaces
// it.
class Submessage {
 public:
  void Add(const Field& part) {
    if (part.field() != field_) {
      field_ = part.field();
      first_ = part.bytes;
      merged_.clear();
    } else {
      if (merged_.empty()) merged_ = first_;
      merged_ += part.bytes;
    }
  }

  int field() const { return field_; }  // 0 if none has come.
  std::string_view bytes() const { return merged_.empty() ? first_ : merged_; }

 private:
  int field_ = 0;
  std::string_view first_;
  std::string merged_;
};

}  // namespace baton::wire
