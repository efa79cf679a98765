#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "base/coding.h"
#include "proto/fields.h"

namespace baton::wire {

// Writes fields, as FieldWriter does, where there is known to be room. As a local it stays in a
// register. A FieldWriter must load its members again after each byte, which might have been one.
//
// Threads: one at a time.
class BoundedWriter {
 public:
  explicit BoundedWriter(char* at) : at_(at) {}

  char* end() const { return at_; }

  void Number(int field, std::uint64_t number) {
    if (number != 0) PresentNumber(field, number);
  }
  void Bytes(int field, std::string_view bytes) {
    if (!bytes.empty()) PresentBytes(field, bytes);
  }
  [[gnu::always_inline]] void PresentNumber(int field, std::uint64_t number) {
    at_ = PutVarintAt(PutVarintAt(at_, NumberTag(field)), number);
  }
  [[gnu::always_inline]] void PresentBytes(int field, std::string_view bytes) {
    char* const contents = PutVarintAt(PutVarintAt(at_, BytesTag(field)), bytes.size());
    at_ = std::copy(bytes.begin(), bytes.end(), contents);
  }

  // A nested message whose length takes one byte.
  template <typename Fill>
  void ShortMessage(int field, Fill fill) {
    char* const length = PutVarintAt(at_, BytesTag(field));
    at_ = length + 1;
    fill();
    BATON_CHECK(at_ - length <= 0x80);
    *length = static_cast<char>(at_ - length - 1);
  }

 private:
  char* at_;
};

// Appends fields to a string. The string has spare bytes at its end until the writer is destroyed,
// so it must not be changed or sent before then.
//
// As in proto3, a plain zero or empty string is left out, and a std::optional is written if it is
// set.
//
// Threads: one at a time.
class FieldWriter {
 public:
  explicit FieldWriter(std::string& out)
      : out_(out), start_(out.size()), at_(out.data() + start_), room_end_(at_) {}
  ~FieldWriter() { out_.erase(written()); }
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
    const std::size_t used = written();
    if (out_.capacity() >= used + bytes) return;
    const std::size_t spare = std::min(bytes, kSpareBytesMax);
    out_.reserve(used + bytes + spare);
    out_.resize(std::max(out_.size(), used + spare));
    ResumeAt(used);
  }

  void PresentNumber(int field, std::uint64_t number) {
    Bounded(0, [&](BoundedWriter& out) { out.PresentNumber(field, number); });
  }
  void PresentBytes(int field, std::string_view bytes) {
    Bounded(bytes.size(), [&](BoundedWriter& out) { out.PresentBytes(field, bytes); });
  }

  // `fill(writer)` writes no more than two varints and `bytes_max`.
  template <typename Fill>
  void Bounded(std::size_t bytes_max, Fill fill) {
    BoundedWriter out(MakeRoom(bytes_max));
    fill(out);
    at_ = out.end();
    BATON_CHECK(at_ <= room_end_);
  }

  // Fields that are encoded already.
  void Fields(std::string_view encoded) {
    out_.erase(written()).append(encoded);
    ResumeAt(out_.size());
  }

  // Writes a nested message. `fill()` writes the fields of that message, to this same writer.
  template <typename Fill>
  void Message(int field, Fill fill) {
    Message(field, 0, fill);
  }
  // Likewise, for one that takes about `bytes_likely`. That usually saves moving it.
  template <typename Fill>
  void Message(int field, std::size_t bytes_likely, Fill fill) {
    at_ = PutVarintAt(PutVarintAt(MakeRoom(0), BytesTag(field)), bytes_likely);
    const std::size_t contents = written();
    fill();
    SetLength(contents, VarintBytes(bytes_likely));
  }

 private:
  static constexpr std::size_t kSpareBytesMax = 4096;

  static std::uint64_t ZigZag(std::int64_t number) {
    return static_cast<std::uint64_t>(number) << 1 ^ static_cast<std::uint64_t>(number >> 63);
  }

  static std::size_t VarintBytes(std::uint64_t number) {
    return (std::bit_width(number | 1) + 6) / 7;
  }

  std::size_t written() const { return at_ - out_.data(); }

  // Makes room for two varints and `bytes` more, and returns where it starts.
  char* MakeRoom(std::size_t bytes) {
    const std::size_t needed = 2 * kVarintBytesMax + bytes;
    if (static_cast<std::size_t>(room_end_ - at_) < needed) [[unlikely]] {
      Grow(needed);
    }
    return at_;
  }

  // It adds spare bytes, so that a small message grows the string once, and a long one seldom.
  [[gnu::noinline]] void Grow(std::size_t needed) {
    const std::size_t used = written();
    out_.resize(used + needed + std::clamp<std::size_t>(used - start_, 172, kSpareBytesMax));
    ResumeAt(used);
  }

  // After the string may have moved.
  void ResumeAt(std::size_t used) {
    at_ = out_.data() + used;
    room_end_ = out_.data() + out_.size();
  }

  // Fills in the length of the nested message that starts at `contents`. Unless that takes just the
  // `room` left for it, the message must first move.
  void SetLength(std::size_t contents, std::size_t room) {
    const std::size_t length = written() - contents;
    if (const std::size_t needed = VarintBytes(length); needed != room) [[unlikely]] {
      MakeRoom(0);
      char* const moved = &out_[contents - room + needed];
      std::memmove(moved, &out_[contents], length);
      at_ = moved + length;
    }
    PutVarintAt(&out_[contents - room], length);
  }

  std::string& out_;
  const std::size_t start_;
  char* at_;  // Where the next field goes.
  char* room_end_;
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
