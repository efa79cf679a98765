#pragma once

// The integers and strings of Baton's file formats. Fixed-width integers are little-endian, varints
// are unsigned LEB128, and a string is its length as a varint followed by its bytes.

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "baton/check.h"

namespace baton {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::size_t kVarintBytesMax = 10;

template <std::integral T>
void PutFixed(std::string& out, T number) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

inline void PutVarint(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) out.push_back(static_cast<char>(number | 0x80));
  out.push_back(static_cast<char>(number));
}

inline void PutString(std::string& out, std::string_view bytes) {
  PutVarint(out, bytes.size());
  out.append(bytes);
}

// Returns where it ends.
inline char* PutVarintAt(char* at, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7) *at++ = static_cast<char>(number | 0x80);
  *at++ = static_cast<char>(number);
  return at;
}

// Appends at most `bytes_max` to a string, which it grows only once. For what is encoded on every
// commit. The string must not be used until the encoder is destroyed.
//
// Threads: one at a time.
class Encoder {
 public:
  Encoder(std::string& out, std::size_t bytes_max) : out_(out) {
    out.append(bytes_max, '\0');
    at_ = out.data() + out.size() - bytes_max;
  }
  ~Encoder() {
    BATON_CHECK(at_ <= out_.data() + out_.size());
    out_.erase(at_ - out_.data());
  }
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;

  void Byte(unsigned byte) { *at_++ = static_cast<char>(byte); }
  void Varint(std::uint64_t number) { at_ = PutVarintAt(at_, number); }
  void String(std::string_view bytes) {
    at_ = std::copy(bytes.begin(), bytes.end(), PutVarintAt(at_, bytes.size()));
  }

 private:
  std::string& out_;
  char* at_;
};

// Reads untrusted bytes. After running off their end it yields zeros and empty strings, so callers
// may decode a whole structure and then check ok() once.
//
// Threads: one at a time.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view Bytes(std::uint64_t count) {
    if (count > rest_.size()) return Fail<std::string_view>();
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  template <std::integral T>
  T Fixed() {
    T number = 0;
    if (const std::string_view bytes = Bytes(sizeof number); ok_) {
      std::memcpy(&number, bytes.data(), sizeof number);
    }
    return number;
  }

  // This and String are always inlined. A call would keep the decoder out of registers.
  [[gnu::always_inline]] std::uint64_t Varint() {
    if (!rest_.empty() && static_cast<std::uint8_t>(rest_.front()) < 0x80) [[likely]] {
      return Fixed<std::uint8_t>();
    }
    std::uint64_t number = 0;
    for (std::size_t i = 0; i < std::min(rest_.size(), kVarintBytesMax); ++i) {
      const auto byte = static_cast<std::uint8_t>(rest_[i]);
      number |= std::uint64_t{byte & 0x7fU} << (7 * i);
      if (byte >= 0x80) continue;
      rest_.remove_prefix(i + 1);
      return number;
    }
    return Fail<std::uint64_t>();
  }

  [[gnu::always_inline]] std::string_view String() { return Bytes(Varint()); }

 private:
  template <typename T>
  T Fail() {
    ok_ = false;
    rest_ = {};
    return {};
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace baton
