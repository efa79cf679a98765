#pragma once

// Protobuf's encoding, a field at a time.
//
// Requests and responses go straight between this and the types of base/. Through the generated
// classes, a small one took five allocations and as many instructions as the engine did. Those
// classes still give every field its number, and tests/proto holds the two encodings to each other.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "base/coding.h"

namespace baton::wire {

// A tag is a field's number and how it is encoded. A known number that is encoded in another way
// counts as unknown.
constexpr std::uint32_t NumberTag(int field) { return field << 3; }
constexpr std::uint32_t BytesTag(int field) { return field << 3 | 2; }

struct Field {
  int field() const { return static_cast<int>(tag >> 3); }
  bool has_bytes() const { return tag == BytesTag(field()); }
  std::int64_t int64() const { return static_cast<std::int64_t>(number); }
  std::int64_t sint64() const { return static_cast<std::int64_t>(number >> 1 ^ -(number & 1)); }

  std::uint32_t tag = 0;
  std::uint64_t number = 0;  // Under a NumberTag.
  std::string_view bytes;    // Under a BytesTag.
};

// The top-level fields of a message, from untrusted bytes.
class FieldReader {
 public:
  explicit FieldReader(std::string_view message) : decoder_(message) {}

  // Nothing at the end, or where the message is broken. Inlined, the field stays in registers.
  [[gnu::always_inline]] std::optional<Field> Next() {
    if (decoder_.done()) return std::nullopt;
    const Field field = ReadField(decoder_, decoder_.Varint(), 0);
    if (broken()) return std::nullopt;
    return field;
  }

  bool done() const { return decoder_.done(); }
  bool broken() const { return !decoder_.ok(); }

 private:
  enum Encoding : std::uint8_t {
    kVarint = 0,
    kEightBytes = 1,
    kDelimited = 2,
    kGroupStart = 3,
    kGroupEnd = 4,
    kFourBytes = 5,
  };
  static constexpr int kGroupDepthMax = 100;  // As in protobuf.

  static void MarkBroken(Decoder& in) { in.Bytes(UINT64_MAX); }  // More than is left.

  // Reads what follows `tag`, inside `depth` groups.
  [[gnu::always_inline]] static Field ReadField(Decoder& in, std::uint64_t tag, int depth) {
    Field field{static_cast<std::uint32_t>(tag)};
    switch (tag < NumberTag(1) || tag > UINT32_MAX ? 7 : tag & 7) {
      case kVarint:
        field.number = in.Varint();
        break;
      case kDelimited:
        field.bytes = in.String();
        break;
      case kEightBytes:
        in.Bytes(8);
        break;
      case kFourBytes:
        in.Bytes(4);
        break;
      case kGroupStart:
        in = AfterGroup(in, NumberTag(field.field()) | kGroupEnd, depth + 1);
        break;
      default:
        MarkBroken(in);
    }
    return field;
  }

  // The contract has no groups, so each is an unknown field. The decoder goes by value, since
  // taking its address would keep it out of registers for every other field.
  [[gnu::cold, gnu::noinline]] static Decoder AfterGroup(Decoder in, std::uint32_t end_tag,
                                                         int depth) {
    if (depth > kGroupDepthMax) MarkBroken(in);
    while (in.ok()) {
      const std::uint64_t tag = in.Varint();
      if (tag == end_tag) break;
      ReadField(in, tag, depth);
    }
    return in;
  }

  Decoder decoder_;
};

// Returns false if the message is broken, perhaps after some visits.
template <typename Visit>
[[nodiscard]] bool ForEachField(std::string_view message, Visit visit) {
  FieldReader reader(message);
  while (const std::optional<Field> field = reader.Next()) visit(*field);
  return !reader.broken();
}

// The strings or messages in a repeated field, up to where the message may be broken.
inline std::size_t CountFields(std::string_view message, int repeated) {
  std::size_t count = 0;
  (void)ForEachField(message,
                     [&](const Field& field) { count += field.tag == BytesTag(repeated) ? 1 : 0; });
  return count;
}

// A field that holds one message, or a `oneof` of such. As protobuf has it, a field that comes
// again is merged with what came before, and another field replaces that.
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

// Appends fields to a string, which holds spare bytes until this is destroyed.
//
// As in proto3, a plain zero or empty string is left out, and a std::optional is written if it is
// set.
class FieldWriter {
 public:
  explicit FieldWriter(std::string& out) : out_(out), start_(out.size()), end_(start_) {}
  ~FieldWriter() { out_.erase(end_); }
  FieldWriter(const FieldWriter&) = delete;
  FieldWriter& operator=(const FieldWriter&) = delete;

  void Number(int field, std::uint64_t number) {
    if (number != 0) PresentNumber(field, number);
  }
  template <typename T>
  void Number(int field, const std::optional<T>& number) {
    if (number) PresentNumber(field, *number);
  }
  void Signed(int field, std::int64_t number) { Number(field, ZigZag(number)); }
  void Signed(int field, const std::optional<std::int64_t>& number) {
    if (number) PresentNumber(field, ZigZag(*number));
  }
  void Bytes(int field, std::string_view bytes) {
    if (!bytes.empty()) PresentBytes(field, bytes);
  }

  // For a long message, which would otherwise be moved each time that the string doubles.
  void Reserve(std::size_t bytes) {
    if (out_.capacity() < end_ + bytes) {
      out_.reserve(end_ + bytes + std::min(bytes, kSpareBytesMax));
    }
  }

  void PresentNumber(int field, std::uint64_t number) {
    EndAt(PutAt(PutAt(Room(0), NumberTag(field)), number));
  }
  void PresentBytes(int field, std::string_view bytes) {
    char* const contents = PutAt(PutAt(Room(bytes.size()), BytesTag(field)), bytes.size());
    EndAt(std::copy(bytes.begin(), bytes.end(), contents));
  }

  // `fill` writes its fields, to this same writer.
  template <typename Fill>
  void Message(int field, Fill fill) {
    PresentBytes(field, {});
    const std::size_t contents = end_;
    fill();
    SetLength(contents);
  }

 private:
  static constexpr std::size_t kSpareBytesMax = 4096;

  static std::uint64_t ZigZag(std::int64_t number) {
    return static_cast<std::uint64_t>(number) << 1 ^ static_cast<std::uint64_t>(number >> 63);
  }

  static char* PutAt(char* at, std::uint64_t number) {
    for (; number >= 0x80; number >>= 7) *at++ = static_cast<char>(number | 0x80);
    *at++ = static_cast<char>(number);
    return at;
  }

  // For two varints and `bytes` more. Small messages grow the string once, and long ones seldom.
  char* Room(std::size_t bytes) {
    const std::size_t needed = end_ + 2 * kVarintBytesMax + bytes;
    if (out_.size() < needed) {
      out_.resize(needed + std::clamp<std::size_t>(end_ - start_, 172, kSpareBytesMax));
    }
    return out_.data() + end_;
  }

  void EndAt(const char* end) { end_ = end - out_.data(); }

  // One byte was left for it, which is usually enough.
  void SetLength(std::size_t contents) {
    const std::size_t length = end_ - contents;
    std::size_t more = 0;
    for (std::size_t rest = length; rest >= 0x80; rest >>= 7) ++more;
    if (more != 0) {
      Room(0);
      std::memmove(&out_[contents + more], &out_[contents], length);
      end_ += more;
    }
    PutAt(&out_[contents - 1], length);
  }

  std::string& out_;
  const std::size_t start_;
  std::size_t end_;
};

// The message that `fill(writer)` writes.
template <typename Fill>
std::string Encoded(Fill fill) {
  std::string message;
  {
    FieldWriter out(message);
    fill(out);
  }
  return message;
}

}  // namespace baton::wire
