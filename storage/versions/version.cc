#include "storage/versions/version.h"

#include "storage/versions/allocate.h"

namespace baton {

std::unique_ptr<Version> Version::Make(std::optional<std::string_view> value,
                                       UnixMillis expires_at) {
  const std::string_view bytes = value.value_or(std::string_view());
  std::unique_ptr<Version> version(::new (AllocateWithTail<Version>(bytes)) Version);
  version->expires_at = expires_at;
  version->present_ = value.has_value();
  version->value_bytes_ = bytes.size();
  return version;
}

std::unique_ptr<Version> Version::CopyTo(void* memory) const {
  std::unique_ptr<Version> copy(::new (memory) Version);
  copy->commit = commit;
  copy->expires_at = expires_at;
  copy->scheduled = scheduled;
  copy->present_ = present_;
  copy->value_bytes_ = value_bytes_;
  value().copy(static_cast<char*>(memory) + sizeof(Version), value_bytes_);
  return copy;
}

}  // namespace baton
