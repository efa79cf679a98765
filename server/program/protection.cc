#include "server/program/protection.h"

#include <spdlog/spdlog.h>

#include <array>
#include <filesystem>

#include "base/error.h"
#include "base/quote.h"

namespace baton::server {
namespace {

struct Protection {
  const char* setting;
  const char* marker;
  bool (*is_on)(const Config&);
};

constexpr auto kProtections = std::to_array<Protection>({
    {"tokens", "NEEDS_TOKENS", [](const Config& config) { return !config.tokens.empty(); }},
    {"tls-client-ca", "NEEDS_CLIENT_CERTIFICATES",
     [](const Config& config) { return !config.tls.client_authority.empty(); }},
});

bool UsesDirectory(const Config& config) {
  return config.database.log.durability != wal::Durability::kNone;
}

// What keeps us from looking also keeps the database from opening, with a better message.
bool HasMarker(const Path& directory, const Protection& protection) {
  std::error_code ignored;
  return std::filesystem::exists(directory / protection.marker, ignored);
}

Status WriteMarker(const Path& directory, const Protection& protection) {
  FileSystem& files = FileSystem::Posix();
  const auto marker = files.Create(directory / protection.marker, FileSystem::Access::kBytes);
  BATON_TRY(marker);
  BATON_TRY((*marker)->Sync());
  return files.SyncDirectory(directory);
}

}  // namespace

Status CheckProtection(const Config& config) {
  if (!UsesDirectory(config)) return {};
  const Path& directory = config.database.directory;
  for (const Protection& protection : kProtections) {
    if (protection.is_on(config) || !HasMarker(directory, protection)) continue;
    const std::string lapse = fmt::format("{} was served with --{}, which is not set",
                                          Quote(directory.native()), protection.setting);
    if (!config.insecure) {
      return Error(Code::kInvalidArgument,
                   "{}: set it again, or pass --insecure, or delete {} to do without it for good",
                   lapse, Quote((directory / protection.marker).native()));
    }
    spdlog::warn("{}; serving it all the same, because of --insecure", lapse);
  }
  return {};
}

Status RecordProtection(const Config& config) {
  if (!UsesDirectory(config)) return {};
  const Path& directory = config.database.directory;
  for (const Protection& protection : kProtections) {
    if (!protection.is_on(config) || HasMarker(directory, protection)) continue;
    BATON_TRY(WriteMarker(directory, protection));
  }
  return {};
}

Status CopyProtection(const Path& from, const Path& to) {
  for (const Protection& protection : kProtections) {
    if (HasMarker(from, protection)) BATON_TRY(WriteMarker(to, protection));
  }
  return {};
}

}  // namespace baton::server
