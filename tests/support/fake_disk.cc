#include "tests/support/fake_disk.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "base/units.h"

namespace baton {
namespace {

using Kind = FakeDisk::Io::Kind;

Status Failure(const FakeDisk::Io& io, std::string_view cause) {
  return Error(Code::kIoError, "could not {}: {}", io.ToString(), cause);
}

Status Unreadable(const Path& path) {
  return Error(Code::kIoError, "could not read {}: Input/output error", Quote(path.native()));
}

Status Missing(const Path& path) {
  return Error(Code::kIoError, "could not open {}: No such file or directory",
               Quote(path.native()));
}

}  // namespace

std::string FakeDisk::Io::ToString() const {
  constexpr std::array kVerbs = {"create", "write", "sync", "rename", "remove", "sync"};
  return fmt::format("{} {}", kVerbs.at(static_cast<std::size_t>(kind)), Quote(path.native()));
}

FakeDisk::OpenFile::OpenFile(FakeDisk& disk, Role role, Path path, FileTree::NodePtr node)
    : disk_(disk), role_(role), path_(std::move(path)), node_(std::move(node)) {}

Status FakeDisk::OpenFile::WriteAt(std::uint64_t offset, std::string_view bytes) {
  const std::scoped_lock lock(disk_.mutex_);
  Status status = disk_.Attempt(Kind::kWrite, path_);
  if (!status.ok()) bytes.remove_suffix((bytes.size() + 1) / 2);
  const std::uint64_t limit = (disk_.copies_on_write_ ? offset : size()) + disk_.free_bytes();
  out_of_room_ = offset + bytes.size() > limit;
  if (out_of_room_) {
    bytes = bytes.substr(0, limit - std::min(limit, offset));
    status = Failure({Kind::kWrite, path_}, "No space left on device");
  }
  node_->file->Write(offset, bytes);
  return status;
}

Status FakeDisk::OpenFile::Sync() {
  std::unique_lock lock(disk_.mutex_);
  out_of_room_ = false;
  if (role_ == Role::kSegment) {
    ++disk_.stalled_;
    disk_.changed_.notify_all();
    disk_.changed_.wait(lock, [this] { return !disk_.stalling_; });
    --disk_.stalled_;
  }
  const bool doomed = role_ == Role::kSegment && std::exchange(disk_.fail_next_sync_, false);
  if (doomed || !disk_.Attempt(Kind::kSync, path_).ok()) {
    node_->file->FailSync();
    return Failure({Kind::kSync, path_}, "Input/output error");
  }
  node_->file->Sync();
  if (role_ == Role::kRocksDb) disk_.tree_.SyncName(path_);
  return {};
}

std::string FakeDisk::OpenFile::ReadAt(std::uint64_t offset, std::size_t bytes) const {
  const std::scoped_lock lock(disk_.mutex_);
  return node_->file->Read(offset, bytes);
}

std::uint64_t FakeDisk::OpenFile::size() const {
  const std::scoped_lock lock(disk_.mutex_);
  return node_->file->size();
}

std::unique_ptr<FakeDisk> FakeDisk::AfterKill() const {
  const std::scoped_lock lock(mutex_);
  auto after = std::make_unique<FakeDisk>();
  after->tree_ = tree_.Clone();
  return after;
}

std::unique_ptr<FakeDisk> FakeDisk::AfterPowerCut(const Luck& survives) const {
  std::unique_ptr<FakeDisk> after = AfterKill();
  after->tree_.CutPower(survives);
  return after;
}

void FakeDisk::Intercept(Interceptor interceptor) {
  const std::scoped_lock lock(mutex_);
  interceptor_ = std::move(interceptor);
}

Status FakeDisk::Attempt(Kind kind, const Path& path) {
  if (!interceptor_ || interceptor_({kind, path})) return {};
  return Failure({kind, path}, "Input/output error");
}

void FakeDisk::StallSyncs() {
  const std::scoped_lock lock(mutex_);
  stalling_ = true;
}

void FakeDisk::AwaitStalledSync() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return stalled_ > 0; });
}

void FakeDisk::ResumeSyncs() {
  const std::scoped_lock lock(mutex_);
  stalling_ = false;
  changed_.notify_all();
}

void FakeDisk::FailNextSync() {
  const std::scoped_lock lock(mutex_);
  fail_next_sync_ = true;
}

void FakeDisk::SetCapacity(std::optional<std::uint64_t> bytes) {
  const std::scoped_lock lock(mutex_);
  capacity_ = bytes;
}

void FakeDisk::SetCopyOnWrite() {
  const std::scoped_lock lock(mutex_);
  copies_on_write_ = true;
}

std::uint64_t FakeDisk::used_bytes() const {
  const std::scoped_lock lock(mutex_);
  std::set<FileTree::NodePtr> counted;
  std::uint64_t used = 0;
  for (const auto& [path, node] : tree_.Files()) {
    if (counted.insert(node).second) used += node->file->size();
  }
  return used;
}

std::uint64_t FakeDisk::free_bytes() const {
  const std::scoped_lock lock(mutex_);
  return capacity_ ? *capacity_ - std::min(*capacity_, used_bytes()) : 1024 * kGiB;
}

std::map<Path, std::uint64_t> FakeDisk::FileSizes() const {
  const std::scoped_lock lock(mutex_);
  std::map<Path, std::uint64_t> sizes;
  for (const auto& [path, node] : tree_.Files()) sizes[path] = node->file->size();
  return sizes;
}

void FakeDisk::BreakReads(const Path& file) {
  const std::scoped_lock lock(mutex_);
  unreadable_ = file;
}

void FakeDisk::Damage(const Path& file, const std::function<void(std::string&)>& change) {
  const std::scoped_lock lock(mutex_);
  CachedFile& contents = *(*FindFile(file))->file;
  std::string bytes = contents.Read(0, contents.size());
  change(bytes);
  contents.Truncate();
  contents.Write(0, bytes);
  contents.Sync();
}

Result<FileTree::NodePtr> FakeDisk::FindFile(const Path& path) const {
  FileTree::NodePtr node = tree_.Find(path);
  if (node == nullptr || !node->file) return Missing(path);
  return node;
}

Result<FileTree::NodePtr> FakeDisk::FindDirectory(const Path& path) const {
  FileTree::NodePtr node = tree_.Find(path);
  if (node == nullptr || node->file) return Missing(path);
  return node;
}

bool FakeDisk::Exists(const Path& path) const {
  const std::scoped_lock lock(mutex_);
  return tree_.Find(path) != nullptr;
}

Result<std::unique_ptr<FakeDisk::OpenFile>> FakeDisk::OpenAs(Role role, const Path& file,
                                                             bool create) {
  const std::scoped_lock lock(mutex_);
  if (create) {
    BATON_TRY(FindDirectory(file.parent_path()));
    BATON_TRY(Attempt(Kind::kCreate, file));
    if (const FileTree::NodePtr old = tree_.Find(file); old == nullptr) {
      using enum CachedFile::Writeback;
      const auto node = std::make_shared<FileTree::Node>();
      node->file.emplace(role == Role::kRocksDb ? kInOrder : kAnyOrder);
      tree_.Link(file, node);
    } else if (old->file) {
      old->file->Truncate();  // Under its other names too.
    }
  }
  const Result<FileTree::NodePtr> node = FindFile(file);
  BATON_TRY(node);
  return std::make_unique<OpenFile>(*this, role, file, *node);
}

Result<std::unique_ptr<FakeDisk::OpenFile>> FakeDisk::OpenForRocksDb(const Path& file,
                                                                     bool create) {
  return OpenAs(Role::kRocksDb, file, create);
}

Result<std::unique_ptr<File>> FakeDisk::Create(const Path& file, Access /*access*/) {
  auto opened = OpenAs(Role::kOrdinary, file, true);
  BATON_TRY(opened);
  return *std::move(opened);
}

Result<std::unique_ptr<File>> FakeDisk::Open(const Path& file, Access /*access*/) {
  auto opened = OpenAs(file.extension() == ".wal" ? Role::kSegment : Role::kOrdinary, file, false);
  BATON_TRY(opened);
  return *std::move(opened);
}

Result<std::string> FakeDisk::Read(const Path& file) {
  const std::scoped_lock lock(mutex_);
  const Result<FileTree::NodePtr> node = FindFile(file);
  BATON_TRY(node);
  if (file == unreadable_) return Unreadable(file);
  CachedFile& contents = *(*node)->file;
  contents.Evict();
  return contents.Read(0, contents.size());
}

Result<std::string> FakeDisk::ReadAt(const Path& file, std::uint64_t offset, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const Result<FileTree::NodePtr> node = FindFile(file);
  BATON_TRY(node);
  if (file == unreadable_) return Unreadable(file);
  return (*node)->file->Read(offset, bytes);
}

Result<std::unique_ptr<InputFile>> FakeDisk::OpenInput(const Path& file) {
  struct Input final : InputFile {
    Result<std::string> Read(std::size_t bytes) override {
      std::string next = file->ReadAt(offset, bytes);
      offset += next.size();
      return next;
    }

    std::unique_ptr<OpenFile> file;
    std::uint64_t offset = 0;
  };
  auto opened = OpenAs(Role::kOrdinary, file, false);
  BATON_TRY(opened);
  auto input = std::make_unique<Input>();
  input->file = *std::move(opened);
  return input;
}

Result<std::optional<FileFacts>> FakeDisk::Inspect(const Path& path) {
  const std::scoped_lock lock(mutex_);
  const FileTree::NodePtr node = tree_.Find(path);
  if (node == nullptr) return std::nullopt;
  return FileFacts{reinterpret_cast<std::uintptr_t>(node.get()),
                   node->file ? node->file->size() : 0};
}

Status FakeDisk::Link(const Path& from, const Path& to) {
  const std::scoped_lock lock(mutex_);
  const Result<FileTree::NodePtr> node = FindFile(from);
  BATON_TRY(node);
  BATON_TRY(FindDirectory(to.parent_path()));
  if (Exists(to)) return Failure({Kind::kCreate, to}, "File exists");
  BATON_TRY(Attempt(Kind::kCreate, to));
  tree_.Link(to, *node);
  return {};
}

Status FakeDisk::Rename(const Path& from, const Path& to) {
  const std::scoped_lock lock(mutex_);
  if (!Exists(from)) return Missing(from);
  BATON_TRY(FindDirectory(to.parent_path()));
  BATON_TRY(Attempt(Kind::kRename, from));
  tree_.Rename(from, to);
  return {};
}

Status FakeDisk::Remove(const Path& path) {
  const std::scoped_lock lock(mutex_);
  const FileTree::NodePtr node = tree_.Find(path);
  if (node == nullptr) return {};
  while (!node->entries.empty()) BATON_TRY(Remove(path / node->entries.begin()->first));
  BATON_TRY(Attempt(Kind::kRemove, path));
  tree_.Unlink(path);
  return {};
}

Status FakeDisk::CreateDirectory(const Path& directory) {
  const std::scoped_lock lock(mutex_);
  if (Exists(directory)) return {};
  if (!directory.has_filename()) return CreateDirectory(directory.parent_path());
  BATON_TRY(CreateDirectory(directory.parent_path()));
  BATON_TRY(FindDirectory(directory.parent_path()));
  BATON_TRY(Attempt(Kind::kCreate, directory));
  tree_.Link(directory, std::make_shared<FileTree::Node>());
  return SyncDirectory(directory.parent_path());
}

Result<std::vector<std::string>> FakeDisk::List(const Path& directory) {
  const std::scoped_lock lock(mutex_);
  const Result<FileTree::NodePtr> node = FindDirectory(directory);
  BATON_TRY(node);
  std::vector<std::string> names;
  for (const auto& [name, child] : (*node)->entries) names.push_back(name);
  return names;
}

Status FakeDisk::SyncDirectory(const Path& directory) {
  const std::scoped_lock lock(mutex_);
  const Result<FileTree::NodePtr> node = FindDirectory(directory);
  BATON_TRY(node);
  BATON_TRY(Attempt(Kind::kSyncDirectory, directory));
  tree_.SyncDirectory(*node);
  return {};
}

Result<std::unique_ptr<FileLock>> FakeDisk::Lock(const Path& path, IfMissing if_missing) {
  if (if_missing == IfMissing::kCreate && !Exists(path)) BATON_TRY(Create(path, Access::kBytes));
  return std::make_unique<FileLock>();
}

}  // namespace baton
