#include "storage/tier/tier_files.h"

#include <rocksdb/file_system.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/table.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <utility>

#include "base/error.h"
#include "storage/tier/table_check.h"

namespace baton {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

bool IsManifest(const Path& file) { return file.filename().native().starts_with("MANIFEST-"); }

bool IsTable(const Path& file) { return file.extension() == ".sst"; }

// WithTableCheck lets a table of a later format pass, and RocksDB's own checksum leaves out this
// field. We never let RocksDB fill it in.
rocksdb::Status OpenTable(rocksdb::SstFileReader& table, const Path& file) {
  if (rocksdb::Status opened = table.Open(file); !opened.ok()) return opened;
  const auto properties = table.GetTableProperties();
  const auto& fields = properties->user_collected_properties;
  const auto field = fields.find("rocksdb.external_sst_file.global_seqno");
  if (field == fields.end() || field->second.find_first_not_of('\0') == std::string::npos) {
    return {};
  }
  return rocksdb::Status::Corruption("its sequence number is damaged");
}

class SilentLogger final : public rocksdb::Logger {
 public:
  SilentLogger() : Logger(rocksdb::InfoLogLevel::HEADER_LEVEL) {}

  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

// RocksDB syncs a manifest only once a whole record has been written to it.
class WatchedManifest final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  WatchedManifest(std::unique_ptr<rocksdb::FSWritableFile> file, std::atomic<bool>& recorded)
      : FSWritableFileOwnerWrapper(std::move(file)), recorded_(recorded) {}

  IOStatus Sync(const IOOptions& options, IODebugContext* debug) override {
    recorded_.store(true);
    return target()->Sync(options, debug);
  }

 private:
  std::atomic<bool>& recorded_;
};

}  // namespace

rocksdb::BlockBasedTableOptions PortableTableOptions() {
  rocksdb::BlockBasedTableOptions tables;
  tables.format_version = 5;
  tables.checksum = rocksdb::kXXH3;
  return tables;
}

Status SettleManifest(FileSystem& files, const Path& directory) {
  const auto names = files.List(directory);
  BATON_TRY(names);
  bool writable = false;
  for (const std::string& name : *names) {
    if (!IsManifest(name)) continue;
    // If it is closed to us, no run of ours has just written it. It can still be inspected.
    const auto file = files.Open(directory / name, FileSystem::Access::kBytes);
    if (!file.ok()) continue;
    writable = true;
    BATON_TRY((*file)->Sync());
    BATON_TRY(files.Read(directory / name));  // Drops the pages that an earlier sync failed on.
  }
  return writable ? files.SyncDirectory(directory) : Status();
}

std::vector<std::string> FindDamagedFiles(FileSystem& files, const Path& directory,
                                          const rocksdb::Options& options) {
  const auto names = files.List(directory);
  if (!names.ok()) return {};
  std::vector<std::string> damaged;
  const Result<std::string> current = files.Read(directory / "CURRENT");
  if (current.ok() && std::ranges::none_of(*names, [&current](const std::string& name) {
        return name + '\n' == *current;
      })) {
    damaged.emplace_back("CURRENT");
  }
  for (const std::string& name : *names) {
    rocksdb::SstFileReader table(options);
    if (IsTable(name) && !OpenTable(table, directory / name).ok()) damaged.push_back(name);
  }
  return damaged;
}

rocksdb::Status ReadWholeTable(const Path& file, const rocksdb::Options& options) {
  rocksdb::SstFileReader table(options);
  const rocksdb::Status opened = OpenTable(table, file);
  return opened.ok() ? table.VerifyChecksum() : opened;
}

std::shared_ptr<rocksdb::Logger> NoInfoLog() { return std::make_shared<SilentLogger>(); }

class IngestionGuard::Files final : public rocksdb::FileSystemWrapper {
 public:
  using FileSystemWrapper::FileSystemWrapper;

  const char* Name() const override { return "IngestionGuard"; }

  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext* debug) override {
    IOStatus status = target()->NewWritableFile(path, options, file, debug);
    if (status.ok() && IsManifest(path)) {
      *file = std::make_unique<WatchedManifest>(std::move(*file), recorded);
    }
    return status;
  }

  // An ingestion that failed sooner, as on a full disk, does give its room back.
  IOStatus DeleteFile(const std::string& path, const IOOptions& options,
                      IODebugContext* debug) override {
    if (ingester.load() == std::this_thread::get_id() && recorded.load() && IsTable(path)) {
      return IOStatus::IOError(path, "the manifest may name it");
    }
    return target()->DeleteFile(path, options, debug);
  }

  std::atomic<std::thread::id> ingester;
  std::atomic<bool> recorded = false;  // A manifest has gained a record since the ingestion began.
};

IngestionGuard::IngestionGuard(FileSystem& files)
    : files_(std::make_shared<Files>(WithTableCheck(files))),
      env_(rocksdb::NewCompositeEnv(files_)) {}

IngestionGuard::~IngestionGuard() = default;

Status IngestionGuard::Run(const std::function<Status()>& ingest) {
  files_->recorded.store(false);
  files_->ingester.store(std::this_thread::get_id());
  Status status = ingest();
  files_->ingester.store({});
  return status;
}

}  // namespace baton
