#include "txn/recovery/data_directory.h"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <random>
#include <string>

#include "base/error.h"
#include "base/quote.h"
#include "base/sync_ancestors.h"
#include "txn/recovery/member_file.h"

namespace baton {
namespace {

constexpr std::string_view kFormatFile = "FORMAT";
constexpr std::string_view kUnfinishedFormatFile = "FORMAT.new";
constexpr std::string_view kUnfilledFormatFile = "FORMAT.restoring";
constexpr std::string_view kMemberFile = "CLUSTER";
constexpr std::string_view kInstallMark = "INSTALLING";
constexpr std::array<std::string_view, 3> kReplaceableParts = {kMemberFile, "history", "tier"};

std::string FormatText(int format, std::uint64_t id) {
  return fmt::format("baton data directory\nformat {}\nid {:016x}\n", format, id);
}

}  // namespace

Result<DataDirectory> DataDirectory::Lock(FileSystem& files, const Path& path,
                                          IfMissing if_missing) {
  if (path.empty()) return Error(Code::kInvalidArgument, "the data directory's name is empty");
  if (if_missing == IfMissing::kCreate) BATON_TRY(files.CreateDirectory(path));
  DataDirectory directory(files, path);
  auto lock = files.Lock(path, IfMissing::kFail);
  BATON_TRY(lock);
  directory.directory_lock_ = *std::move(lock);
  BATON_TRY(directory.ListNames());
  for (const std::string_view name : {kFormatFile, kUnfinishedFormatFile, kUnfilledFormatFile}) {
    if (!directory.Has(name)) continue;
    BATON_TRY(directory.LockFile(name, IfMissing::kFail));
    BATON_TRY(directory.ListNames());  // Its last holder may have changed them.
    break;
  }
  directory.tier_is_moving_ = directory.Has("tier.new");
  return directory;
}

Status DataDirectory::ListNames() {
  auto names = files_->List(path_);
  BATON_TRY(names);
  std::erase(*names, "lost+found");  // The root of a file system of its own is empty enough.
  names_ = *std::move(names);
  return {};
}

Status DataDirectory::LockFile(std::string_view name, IfMissing if_missing) {
  auto lock = files_->Lock(path_ / name, if_missing);
  BATON_TRY(lock);
  file_lock_ = *std::move(lock);
  const auto facts = files_->Inspect(path_ / name);
  BATON_TRY(facts);
  locked_identity_ = facts->value_or(FileFacts()).identity;
  return {};
}

Status DataDirectory::CheckInPlace() const {
  const auto facts = files_->Inspect(path_ / kFormatFile);
  if (!facts.ok() || (*facts && (*facts)->identity == locked_identity_)) return {};
  return Error(Code::kCorruption, "data directory {} has been {}", Quote(path_.native()),
               *facts ? "replaced" : "removed or renamed, or has lost its FORMAT file");
}

Status DataDirectory::Upgrade() {
  if (format_ == kFormat) return {};
  // Only one byte differs, so a power cut leaves either text.
  const auto file = files_->Open(path_ / kFormatFile, FileSystem::Access::kBytes);
  BATON_TRY(file);
  BATON_TRY((*file)->WriteAt(0, FormatText(kFormat, id_)));
  BATON_TRY((*file)->Sync());
  format_ = kFormat;
  return {};
}

Status DataDirectory::ReplaceTier() {
  BATON_TRY(files_->Rename(unfinished_tier_path(), path_ / "tier.new"));
  tier_is_moving_ = true;
  return SettleTier();
}

Status DataDirectory::SettleTier() {
  if (!tier_is_moving_) return files_->Remove(unfinished_tier_path());
  BATON_TRY(files_->SyncDirectory(path_));
  BATON_TRY(files_->Remove(path_ / "tier"));
  BATON_TRY(files_->SyncDirectory(path_));
  BATON_TRY(files_->Rename(path_ / "tier.new", path_ / "tier"));
  tier_is_moving_ = false;
  return files_->SyncDirectory(path_);
}

bool DataDirectory::IsMember(FileSystem& files, const Path& path) {
  return std::ranges::any_of(std::array{kMemberFile, kInstallMark}, [&](std::string_view name) {
    const auto facts = files.Inspect(path / name);
    return facts.ok() && facts->has_value();
  });
}

Status DataDirectory::ReadCluster() {
  if (!Has(kMemberFile)) return {};
  const Result<MemberFile::State> state = MemberFile::Read(*files_, member_file_path(), id_);
  BATON_TRY(state);
  cluster_ = state->cluster;
  return {};
}

Status DataDirectory::RemoveIncoming() const {
  for (const std::string_view part : kReplaceableParts) {
    const auto facts = files_->Inspect(Incoming(path_ / part));
    BATON_TRY(facts);
    if (*facts) BATON_TRY(files_->Remove(Incoming(path_ / part)));
  }
  return {};
}

Status DataDirectory::Install() const {
  BATON_TRY(files_->SyncDirectory(path_));
  const auto mark = files_->Create(path_ / kInstallMark, FileSystem::Access::kBytes);
  BATON_TRY(mark);
  BATON_TRY((*mark)->Sync());
  return files_->SyncDirectory(path_);
}

// Each step can be repeated, so a crash anywhere leaves the rest to the next start.
Status DataDirectory::MoveIncomingIntoPlace() {
  is_installing_ = true;
  BATON_TRY(files_->SyncDirectory(path_));  // After a kill, the mark may not be durable.
  for (const std::string_view part : kReplaceableParts) {
    if (!Has(Incoming(part).native())) continue;
    if (part == "tier") {
      BATON_TRY(files_->Remove(path_ / "tier.new"));
      tier_is_moving_ = false;
    }
    BATON_TRY(files_->Remove(path_ / part));
    BATON_TRY(files_->SyncDirectory(path_));
    BATON_TRY(files_->Rename(Incoming(path_ / part), path_ / part));
  }
  BATON_TRY(files_->Remove(log().directory));
  BATON_TRY(files_->SyncDirectory(path_));
  BATON_TRY(files_->CreateDirectory(log().directory));
  return ListNames();
}

Status DataDirectory::FinishInstall() {
  is_installing_ = false;
  BATON_TRY(files_->Remove(path_ / kInstallMark));
  return files_->SyncDirectory(path_);
}

bool DataDirectory::Has(std::string_view name) const {
  return std::ranges::count(names_, name) > 0;
}

Result<DataDirectory> DataDirectory::Open(FileSystem& files, const Path& path) {
  Result<DataDirectory> directory = Lock(files, path, IfMissing::kCreate);
  BATON_TRY(directory);
  if (directory->names_.empty() ||
      (directory->Has(kUnfinishedFormatFile) && !directory->Has(kFormatFile))) {
    BATON_TRY(directory->BeginSetUp(kUnfinishedFormatFile));
    return directory;
  }
  BATON_TRY(directory->CheckSetUp());
  if (directory->Has(kInstallMark)) BATON_TRY(directory->MoveIncomingIntoPlace());
  BATON_TRY(directory->RemoveIncoming());
  if (directory->Has("outgoing")) BATON_TRY(files.Remove(directory->outgoing_path()));
  BATON_TRY(directory->ReadCluster());
  for (const std::string_view part : {"wal", "tier"}) {
    if (directory->Has(part) || (part == "tier" && directory->tier_is_moving_)) continue;
    return Error(Code::kCorruption, "data directory {} has lost its {}/ directory",
                 Quote(path.native()), part);
  }
  // After a kill, the rename that finished the set-up may be visible without being durable.
  BATON_TRY(files.SyncDirectory(path));
  return directory;
}

Result<DataDirectory> DataDirectory::OpenExisting(FileSystem& files, const Path& path) {
  Result<DataDirectory> directory = Lock(files, path, IfMissing::kFail);
  BATON_TRY(directory);
  BATON_TRY(directory->CheckSetUp());
  if (directory->Has(kInstallMark)) {
    return Error(
        Code::kInvalidArgument,
        "{} is in the middle of taking in its cluster's data: start the server on it first",
        Quote(path.native()));
  }
  BATON_TRY(directory->ReadCluster());
  return directory;
}

Result<DataDirectory> DataDirectory::CreateToFill(FileSystem& files, const Path& path) {
  Result<DataDirectory> directory = Lock(files, path, IfMissing::kCreate);
  BATON_TRY(directory);
  if (!directory->names_.empty() &&
      (!directory->Has(kUnfilledFormatFile) || directory->Has(kFormatFile))) {
    return Error(Code::kInvalidArgument, "{} is not empty: it holds {}", Quote(path.native()),
                 QuoteBriefly(directory->names_.front()));
  }
  BATON_TRY(directory->BeginSetUp(kUnfilledFormatFile));
  return directory;
}

Status DataDirectory::CheckSetUp() {
  if (Has(kFormatFile)) return ReadFormat();
  const std::string path = Quote(path_.native());
  if (Has(kUnfilledFormatFile)) {
    return Error(Code::kInvalidArgument,
                 "{} holds a restore, salvage or import that did not finish: run that again, or "
                 "empty the directory",
                 path);
  }
  if (names_.empty()) return Error(Code::kInvalidArgument, "{} is empty", path);
  return Error(Code::kInvalidArgument,
               "{} is not a Baton data directory: it holds {}, and no {} file", path,
               QuoteBriefly(names_.front()), kFormatFile);
}

Status DataDirectory::ReadFormat() {
  const Path file = path_ / kFormatFile;
  const Result<std::string> text = files_->Read(file);
  BATON_TRY(text);
  const int fields =
      std::sscanf(text->c_str(), "baton data directory format %9d id %16" SCNx64, &format_, &id_);
  if (fields >= 1 && (format_ < 1 || format_ > kFormat)) {
    return Error(Code::kInvalidArgument,
                 "data directory {} has format {}, and this server reads formats 1 to {}",
                 Quote(path_.native()), format_, kFormat);
  }
  if (*text != FormatText(format_, id_)) {
    return Error(Code::kCorruption, "{} is damaged, or this is not a Baton data directory",
                 Quote(file.native()));
  }
  return {};
}

Status DataDirectory::BeginSetUp(std::string_view unfinished_name) {
  unfinished_name_ = unfinished_name;
  std::random_device entropy;
  id_ = std::uniform_int_distribution<std::uint64_t>()(entropy);

  SyncAncestors(*files_, path_);
  if (file_lock_ == nullptr) {
    BATON_TRY(LockFile(unfinished_name_, IfMissing::kCreate));
    BATON_TRY(ListNames());
    if (names_.size() > 1) {  // Another host found it empty too.
      BATON_TRY(files_->Remove(path_ / unfinished_name_));
      return Error(Code::kUnavailable, "{} is locked: it is in use by another server",
                   Quote(path_.native()));
    }
  }

  const auto file = files_->Create(path_ / unfinished_name_, FileSystem::Access::kBytes);
  BATON_TRY(file);
  BATON_TRY((*file)->WriteAt(0, FormatText(kFormat, id_)));
  BATON_TRY((*file)->Sync());
  BATON_TRY(files_->SyncDirectory(path_));
  for (const Path& part : {log().directory, tier_path()}) {
    BATON_TRY(files_->Remove(part));
    BATON_TRY(files_->CreateDirectory(part));
  }
  return {};
}

Status DataDirectory::FinishSetUp() {
  BATON_TRY(files_->Rename(path_ / unfinished_name_, path_ / kFormatFile));
  return files_->SyncDirectory(path_);
}

}  // namespace baton
