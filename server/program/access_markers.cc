#include "server/program/access_markers.h"

#include <spdlog/spdlog.h>

#include <array>
#include <filesystem>

#include "base/error.h"
#include "base/quote.h"

namespace baton::server {
namespace {

struct AccessControl {
  const char* setting;
  const char* marker;
  bool (*is_on)(const Config&);
};

constexpr auto kAccessControls = std::to_array<AccessControl>({
    {"tokens", "NEEDS_TOKENS", [](const Config& config) { return !config.tokens.empty(); }},
    {"tls-client-ca", "NEEDS_CLIENT_CERTIFICATES",
     [](const Config& config) { return !config.tls.client_authority.empty(); }},
});

bool UsesDirectory(const Config& config) {
  return config.database.log.durability != wal::Durability::kNone;
}

// What keeps us from looking also keeps the database from opening, with a better message.
bool HasMarker(const Path& directory, const AccessControl& control) {
  std::error_code ignored;
  return std::filesystem::exists(directory / control.marker, ignored);
}

Status WriteMarker(const Path& directory, const AccessControl& control) {
  FileSystem& files = FileSystem::Posix();
  const auto marker = files.Create(directory / control.marker, FileSystem::Access::kBytes);
  BATON_TRY(marker);
  BATON_TRY((*marker)->Sync());
  return files.SyncDirectory(directory);
}

}  // namespace

Status CheckAccessMarkers(const Config& config) {
  if (!UsesDirectory(config)) return {};
  const Path& directory = config.database.directory;
  for (const AccessControl& control : kAccessControls) {
    if (control.is_on(config) || !HasMarker(directory, control)) continue;
    const std::string lapse = fmt::format("{} was served with --{}, which is not set",
                                          Quote(directory.native()), control.setting);
    if (!config.insecure) {
      return Error(Code::kInvalidArgument,
                   "{}: set it again, or pass --insecure, or delete {} to do without it for good",
                   lapse, Quote((directory / control.marker).native()));
    }
    spdlog::warn("{}; serving it all the same, because of --insecure", lapse);
  }
  return {};
}

Status WriteAccessMarkers(const Config& config) {
  if (!UsesDirectory(config)) return {};
  const Path& directory = config.database.directory;
  for (const AccessControl& control : kAccessControls) {
    if (!control.is_on(config) || HasMarker(directory, control)) continue;
    BATON_TRY(WriteMarker(directory, control));
  }
  return {};
}

Status CopyAccessMarkers(const Path& from, const Path& to) {
  for (const AccessControl& control : kAccessControls) {
    if (HasMarker(from, control)) BATON_TRY(WriteMarker(to, control));
  }
  return {};
}

}  // namespace baton::server
