#include "storage/versions/version.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "baton/check.h"

namespace baton {

std::size_t Version::FootprintOf(std::size_t value_bytes, bool has_tail) {
  return std::max(sizeof(Version), kHeaderBytes + value_bytes + (has_tail ? sizeof(Tail) : 0));
}

std::unique_ptr<Version> Version::Make(std::optional<std::string_view> value,
                                       UnixMillis expires_at) {
  const std::string_view bytes = value.value_or(std::string_view());
  const bool has_tail = expires_at != 0;
  char* const memory = static_cast<char*>(::operator new(FootprintOf(bytes.size(), has_tail)));
  std::unique_ptr<Version> version(::new (memory) Version);
  version->value_bytes_ = bytes.size();
  version->present_ = value.has_value();
  version->has_tail_ = has_tail;
  BATON_CHECK(version->value_bytes_ == bytes.size());
  char* const tail = std::copy(bytes.begin(), bytes.end(), memory + kHeaderBytes);
  if (has_tail) ::new (tail) Tail{expires_at, false};
  return version;
}

const Version& Version::Unwritten() {
  static constexpr Version kUnwritten;
  return kUnwritten;
}

void Version::Free(const Version* version) {
  if (version != &Unwritten()) delete version;
}

std::unique_ptr<Version> Version::CopyTo(void* memory) const {
  return std::unique_ptr<Version>(
      static_cast<Version*>(std::memcpy(memory, this, footprint_bytes())));
}

}  // namespace baton
