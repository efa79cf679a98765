#include "storage/versions/version.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "baton/check.h"
#include "storage/versions/warm_allocation.h"

namespace baton {

std::size_t Version::FootprintOf(std::size_t value_bytes, unsigned parts) {
  return std::max(sizeof(Version), kHeaderBytes + value_bytes + BytesOf(parts));
}

template <typename T>
void Version::SetPart(Part which, const T& contents) {
  if (has(which)) ::new (reinterpret_cast<char*>(this) + OffsetOf(which)) T(contents);
}

std::unique_ptr<Version> Version::Allocate(std::string_view bytes, bool present,
                                           UnixMillis expires_at, const Metadata& metadata,
                                           bool overwrites) {
  BATON_CHECK(bytes.size() <= kValueBytesMax);
  const bool has_lineage = overwrites || metadata.writes > 1 || bytes.size() > kCopiedBytesMax;
  const unsigned parts = (has_lineage ? kLineage : 0) | (expires_at != 0 ? kExpiry : 0) |
                         (metadata.delayed_until != 0 ? kDelay : 0) |
                         (metadata.lease != 0 ? kLease : 0);
  char* const memory = static_cast<char*>(AllocateWarm(FootprintOf(bytes.size(), parts)));
  std::unique_ptr<Version> version(::new (memory) Version);
  version->value_bytes_ = bytes.size();
  version->present_ = present;
  version->parts_ = parts;
  std::copy(bytes.begin(), bytes.end(), memory + kHeaderBytes);
  version->SetPart(kLineage, Lineage{metadata.created, metadata.writes});
  version->SetPart(kExpiry, Alarm{expires_at, false});
  version->SetPart(kDelay, Alarm{metadata.delayed_until, false});
  version->SetPart(kLease, Lease{metadata.lease});
  return version;
}

void Version::Succeed(const Version& replaced, std::unique_ptr<Version>& version) {
  if (!version->present()) return;
  const bool overwrites = replaced.present();
  if (version->has(kLineage) != overwrites && version->value().size() <= kCopiedBytesMax) {
    version = Make(version->value(), version->expires_at(), version->metadata(), overwrites);
  }
  if (!overwrites) return;
  const Metadata before = replaced.metadata();
  version->SetPart(kLineage, Lineage{before.created, before.writes + 1});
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
