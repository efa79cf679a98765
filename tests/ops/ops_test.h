#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "ops/backup.h"
#include "ops/restore.h"
#include "tests/txn/engine_test.h"
#include "txn/autocommit.h"

namespace baton {

using Items = std::vector<Item>;

// Everything that the tests make lies beside the database, on its disk.
class OpsTest : public EngineTest {
 protected:
  static constexpr const char* kBackup = "/backup";
  static constexpr const char* kCopy = "/copy";

  DatabaseOptions OptionsFor(const Path& directory, FakeDisk* disk = nullptr) const {
    DatabaseOptions options = TestDatabase::DefaultOptions();
    options.directory = directory;
    options.files = disk != nullptr ? disk : &db->disk();
    options.clock = &db->clock();
    return options;
  }

  void WriteFile(const Path& path, const std::string& bytes) const {
    const auto file = Must(db->disk().Create(path, FileSystem::Access::kBytes));
    ASSERT_OK(file->WriteAt(0, bytes));
    ASSERT_OK(file->Sync());
    ASSERT_OK(db->disk().SyncDirectory(path.parent_path()));
  }

  // Calls `meanwhile` between chunks, and returns the backup's version.
  Position TakeBackup(const std::function<void()>& meanwhile = [] {}) const {
    Backup backup(db->database(), db->loop());
    for (std::string bytes;; meanwhile()) {
      const Backup::Chunk chunk = Must(db->Wait(backup.Next()));
      bytes += chunk.bytes;
      if (!chunk.last) continue;
      WriteFile(kBackup, bytes);
      return chunk.version;
    }
  }

  Items ContentsOf(Database& database) const {
    Items items;
    PagedScan scan(database, {}, db->loop());
    for (bool more = true; more;) {
      const Page page = Must(db->Wait(scan.Next()));
      items.insert(items.end(), page.items.begin(), page.items.end());
      more = page.more;
    }
    return items;
  }
  Items Contents() const { return ContentsOf(db->database()); }

  // What a server finds in the copy after a power cut.
  Items ContentsOfCopy() const {
    const std::unique_ptr<FakeDisk> disk = db->disk().AfterPowerCut();
    return ContentsOf(*Must(Database::Open(OptionsFor(kCopy, disk.get()))));
  }

  Result<Items> Restored(const RestoreOptions& source) const {
    BATON_TRY(db->disk().Remove(kCopy));
    BATON_TRY(Restore(source, OptionsFor(kCopy)));
    return ContentsOfCopy();
  }

  void Fill(int segments) const {
    for (int i = 0; i < segments; ++i) db->Put("filler", std::string(256 * kKiB, 'f'));
  }
};

}  // namespace baton
