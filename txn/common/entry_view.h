#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "baton/one_shot.h"
#include "storage/versions/record.h"

namespace baton {

// What a key holds, without a copy of the value.
struct EntryView {
  std::string_view value;
  Position version;
  UnixMillis expires_at = 0;
};

inline std::optional<EntryView> ViewOf(const Version* version) {
  if (version == nullptr || !version->present()) return std::nullopt;
  return EntryView{version->value(), version->commit, version->expires_at()};
}

// The value reuses the memory of `spare`.
inline std::optional<Entry> CopyOf(const std::optional<EntryView>& view,
                                   std::string&& spare = std::string()) {
  if (!view) return std::nullopt;
  spare.assign(view->value);
  return Entry{std::move(spare), view->version, {view->expires_at}};
}

inline std::unique_ptr<Version> VersionOf(const std::optional<EntryView>& view) {
  return view ? Version::Make(view->value, view->expires_at) : Version::Make(std::nullopt);
}

}  // namespace baton
