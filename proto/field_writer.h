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

// Appends fields to a string. The string has spare bytes at its end until the writer is destroyed,
// so it must not be read before then.
//
// As in proto3, a plain zero or empty string is left out, and a std::optional is written if it is
// set.
//
// Threads: one at a time.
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
    EndAt(PutVarintAt(PutVarintAt(MakeRoom(0), NumberTag(field)), number));
  }
  void PresentBytes(int field, std::string_view bytes) {
    char* const contents =
        PutVarintAt(PutVarintAt(MakeRoom(bytes.size()), BytesTag(field)), bytes.size());
    EndAt(std::copy(bytes.begin(), bytes.end(), contents));
  }

  // Fields that are encoded already.
  void Fields(std::string_view encoded) {
    EndAt(std::copy(encoded.begin(), encoded.end(), MakeRoom(encoded.size())));
  }

  // Writes a nested message. `fill()` writes the fields of that message, to this same writer.
  template <typename Fill>
  void Message(int field, Fill fill) {
    Message(field, 0, fill);
  }
  // Likewise, for one that is known to take at least `bytes_min`. That usually saves moving it.
  template <typename Fill>
  void Message(int field, std::size_t bytes_min, Fill fill) {
    EndAt(PutVarintAt(PutVarintAt(MakeRoom(bytes_min), BytesTag(field)), bytes_min));
    const std::size_t contents = end_;
    fill();
    SetLength(contents, VarintBytes(bytes_min));
  }

 private:
  static constexpr std::size_t kSpareBytesMax = 4096;

  static std::uint64_t ZigZag(std::int64_t number) {
    return static_cast<std::uint64_t>(number) << 1 ^ static_cast<std::uint64_t>(number >> 63);
  }

  static std::size_t VarintBytes(std::uint64_t number) {
    return (std::bit_width(number | 1) + 6) / 7;
  }

  // Makes room for two varints and `bytes` more, and returns where it starts. It adds spare bytes,
  // so that a small message grows the string once, and a long one seldom.
  char* MakeRoom(std::size_t bytes) {
    const std::size_t needed = end_ + 2 * kVarintBytesMax + bytes;
    if (out_.size() < needed) {
      out_.resize(needed + std::clamp<std::size_t>(end_ - start_, 172, kSpareBytesMax));
    }
    return out_.data() + end_;
  }

  void EndAt(const char* end) { end_ = end - out_.data(); }

  // Fills in the length of the nested message that starts at `contents`. If that takes more than
  // the `room` left for it, the message must first move up.
  void SetLength(std::size_t contents, std::size_t room) {
    const std::size_t length = end_ - contents;
    const std::size_t more = VarintBytes(length) - room;
    if (more != 0) {
      MakeRoom(0);
      std::memmove(&out_[contents + more], &out_[contents], length);
      end_ += more;
    }
    PutVarintAt(&out_[contents - room], length);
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
