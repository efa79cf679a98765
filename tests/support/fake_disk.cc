#include "tests/support/fake_disk.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace baton {
namespace {

Status Missing(const Path& path) {
  return Error(Code::kIoError, "no such file: {}", path.native());
}

void CopyBlock(const std::string& from, std::size_t block, std::string& to) {
  const std::size_t offset = block * kBlockBytes;
  const std::size_t bytes = std::min(kBlockBytes, from.size() - offset);
  to.resize(std::max(to.size(), offset + bytes));
  from.copy(&to[offset], bytes, offset);
}

}  // namespace

class FakeDisk::OpenFile final : public File {
 public:
  OpenFile(FakeDisk& disk, std::shared_ptr<Contents> contents, bool is_log)
      : disk_(disk), contents_(std::move(contents)), is_log_(is_log) {}

  Status WriteAt(std::uint64_t offset, std::string_view bytes) override {
    const std::scoped_lock lock(disk_.mutex_);
    std::string& current = contents_->current;
    const std::size_t end = offset + bytes.size();
    if (end > current.size() && disk_.full_)
      return Error(Code::kIoError, "No space left on device");
    current.resize(std::max(current.size(), end));
    bytes.copy(&current[offset], bytes.size());
    for (std::size_t block = offset / kBlockBytes; block * kBlockBytes < end; ++block) {
      contents_->dirty_blocks.insert(block);
    }
    return {};
  }

  Status Sync() override {
    std::unique_lock lock(disk_.mutex_);
    if (is_log_) {
      ++disk_.stalled_;
      disk_.changed_.notify_all();
      disk_.changed_.wait(lock, [this] { return !disk_.stalling_; });
      --disk_.stalled_;
      if (std::exchange(disk_.fail_next_sync_, false)) {
        contents_->dirty_blocks.clear();  // As Linux does.
        return Error(Code::kIoError, "Input/output error");
      }
    }
    for (const std::size_t block : std::exchange(contents_->dirty_blocks, {})) {
      CopyBlock(contents_->current, block, contents_->synced);
    }
    return {};
  }

 private:
  FakeDisk& disk_;
  const std::shared_ptr<Contents> contents_;
  const bool is_log_;
};

void FakeDisk::Change::ApplyTo(Names& names) const {
  if (!removed.empty()) {
    std::erase_if(names, [this](const auto& entry) {
      return entry.first == removed || entry.first.parent_path() == removed;
    });
  }
  if (!added.empty()) names[added] = contents;
}

void FakeDisk::Record(Change change) {
  change.ApplyTo(names_);
  unsynced_changes_.push_back(std::move(change));
}

std::unique_ptr<FakeDisk> FakeDisk::AfterPowerCut(const Luck& survives) const {
  const std::scoped_lock lock(mutex_);
  auto after = std::make_unique<FakeDisk>();
  after->names_ = synced_names_;
  for (const Change& change : unsynced_changes_) {
    if (survives()) change.ApplyTo(after->names_);
  }
  for (auto& [path, contents] : after->names_) {
    if (contents == nullptr) continue;
    std::string bytes = contents->synced;
    for (const std::size_t block : contents->dirty_blocks) {
      if (survives()) CopyBlock(contents->current, block, bytes);
    }
    contents = std::make_shared<Contents>(Contents{bytes, bytes});
  }
  after->synced_names_ = after->names_;
  return after;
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

void FakeDisk::SetFull(bool full) {
  const std::scoped_lock lock(mutex_);
  full_ = full;
}

void FakeDisk::Damage(const Path& file, const std::function<void(std::string&)>& change) {
  const std::scoped_lock lock(mutex_);
  Contents& contents = *names_.at(file);
  change(contents.current);
  contents = {contents.current, contents.current};
}

Result<std::unique_ptr<File>> FakeDisk::Create(const Path& file, Access /*access*/) {
  const std::scoped_lock lock(mutex_);
  if (!names_.contains(file.parent_path())) return Missing(file.parent_path());
  Record({.added = file, .contents = std::make_shared<Contents>()});
  return std::make_unique<OpenFile>(*this, names_[file], false);
}

Result<std::unique_ptr<File>> FakeDisk::Open(const Path& file, Access /*access*/) {
  const std::scoped_lock lock(mutex_);
  if (!names_.contains(file)) return Missing(file);
  return std::make_unique<OpenFile>(*this, names_[file], true);
}

Result<std::string> FakeDisk::Read(const Path& file) {
  const std::scoped_lock lock(mutex_);
  if (!names_.contains(file)) return Missing(file);
  return names_[file]->current;
}

Result<std::string> FakeDisk::ReadAt(const Path& file, std::uint64_t offset, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (!names_.contains(file)) return Missing(file);
  const std::string& current = names_[file]->current;
  return current.substr(std::min(offset, current.size()), bytes);
}

Status FakeDisk::Rename(const Path& from, const Path& to) {
  const std::scoped_lock lock(mutex_);
  if (!names_.contains(from)) return Missing(from);
  Record({from, to, names_[from]});
  return {};
}

Status FakeDisk::Remove(const Path& path) {
  const std::scoped_lock lock(mutex_);
  if (names_.contains(path)) Record({.removed = path});
  return {};
}

Status FakeDisk::CreateDirectory(const Path& directory) {
  {
    const std::scoped_lock lock(mutex_);
    if (names_.contains(directory)) return {};
    Record({.added = directory});
  }
  return SyncDirectory(directory.parent_path());
}

Result<std::vector<std::string>> FakeDisk::List(const Path& directory) {
  const std::scoped_lock lock(mutex_);
  if (!names_.contains(directory)) return Missing(directory);
  std::vector<std::string> names;
  for (const auto& [path, contents] : names_) {
    if (path.parent_path() == directory) names.push_back(path.filename());
  }
  return names;
}

Status FakeDisk::SyncDirectory(const Path& directory) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(unsynced_changes_, [&](const Change& change) {
    if ((change.added.empty() ? change.removed : change.added).parent_path() != directory) {
      return false;
    }
    change.ApplyTo(synced_names_);
    return true;
  });
  return {};
}

Result<std::unique_ptr<DirectoryLock>> FakeDisk::Lock(const Path& /*directory*/) {
  return std::make_unique<DirectoryLock>();
}

}  // namespace baton
