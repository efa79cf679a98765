#include "txn/data_directory.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <random>
#include <string>

#include "base/error.h"
#include "base/quote.h"

namespace baton {
namespace {

constexpr std::string_view kFormatFile = "FORMAT";
constexpr std::string_view kUnfinishedFormatFile = "FORMAT.new";

std::string FormatText(int format, std::uint64_t id) {
  return fmt::format("baton data directory\nformat {}\nid {:016x}\n", format, id);
}

}  // namespace

Result<DataDirectory> DataDirectory::Open(FileSystem& files, const Path& path) {
  if (path.empty()) return Error(Code::kInvalidArgument, "the data directory's name is empty");
  BATON_TRY(files.CreateDirectory(path));
  auto lock = files.Lock(path);
  BATON_TRY(lock);
  auto names = files.List(path);
  BATON_TRY(names);
  std::erase(*names, "lost+found");  // The root of a file system of its own is empty enough.
  const auto has = [&names](std::string_view name) { return std::ranges::count(*names, name) > 0; };

  DataDirectory directory(files, path, *std::move(lock));
  if (has(kFormatFile)) {
    BATON_TRY(directory.ReadFormat());
    for (const std::string_view part : {"wal", "tier"}) {
      if (has(part)) continue;
      return Error(Code::kCorruption, "data directory {} has lost its {}/ directory",
                   Quote(path.native()), part);
    }
    // After a kill, the rename that finished the set-up may be visible without being durable.
    BATON_TRY(files.SyncDirectory(path));
  } else if (names->empty() || has(kUnfinishedFormatFile)) {
    BATON_TRY(directory.BeginSetUp());
  } else {
    return Error(Code::kInvalidArgument,
                 "{} is not a Baton data directory: it holds {}, and no {} file",
                 Quote(path.native()), QuoteBriefly(names->front()), kFormatFile);
  }
  return directory;
}

Status DataDirectory::ReadFormat() {
  const Path file = path_ / kFormatFile;
  const Result<std::string> text = files_->Read(file);
  BATON_TRY(text);
  int format = 0;
  const int fields =
      std::sscanf(text->c_str(), "baton data directory format %9d id %16" SCNx64, &format, &id_);
  if (fields >= 1 && format != kFormat) {
    return Error(Code::kInvalidArgument,
                 "data directory {} has format {}, and this server reads format {}",
                 Quote(path_.native()), format, kFormat);
  }
  if (*text != FormatText(kFormat, id_)) {
    return Error(Code::kCorruption, "{} is damaged, or this is not a Baton data directory",
                 Quote(file.native()));
  }
  return {};
}

Status DataDirectory::BeginSetUp() {
  is_new_ = true;
  std::random_device entropy;
  id_ = std::uniform_int_distribution<std::uint64_t>()(entropy);

  // Someone else may just have made the directory. If its parent is closed to us, that is on them.
  (void)files_->SyncDirectory(path_ / "..");

  const auto file = files_->Create(path_ / kUnfinishedFormatFile, FileSystem::Access::kBytes);
  BATON_TRY(file);
  BATON_TRY((*file)->WriteAt(0, FormatText(kFormat, id_)));
  BATON_TRY((*file)->Sync());
  BATON_TRY(files_->SyncDirectory(path_));
  for (const Path& part : {log_path(), tier_path()}) {
    BATON_TRY(files_->Remove(part));
    BATON_TRY(files_->CreateDirectory(part));
  }
  return {};
}

Status DataDirectory::FinishSetUp() {
  BATON_TRY(files_->Rename(path_ / kUnfinishedFormatFile, path_ / kFormatFile));
  return files_->SyncDirectory(path_);
}

}  // namespace baton
