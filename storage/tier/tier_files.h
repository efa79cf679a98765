#pragma once

// What the tier does about RocksDB's files beyond what RocksDB does itself.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/file_system.h"

namespace rocksdb {
struct BlockBasedTableOptions;
class Logger;
struct Options;
class Status;
}  // namespace rocksdb

namespace baton {

// Makes the state that RocksDB will find in `directory` one that no power cut can take back. After
// a kill or a failed sync, the manifest may show a checkpoint that is only in the page cache, and
// the log would be cut behind it.
Status SettleManifest(FileSystem& files, const Path& directory);

// The files of a tier that will not open which fail a check of their own. RocksDB blames most of
// what goes wrong at that stage on the manifest.
std::vector<std::string> FindDamagedFiles(FileSystem& files, const Path& directory,
                                          const rocksdb::Options& options);

// Fixed, so that what a build with a newer RocksDB writes still opens with 7.8.
rocksdb::BlockBasedTableOptions PortableTableOptions();

// Checks every checksum of a table.
rocksdb::Status ReadWholeTable(const Path& file, const rocksdb::Options& options);

// Takes the place of RocksDB's LOG file. Once a write to that has failed, as on a full disk, the
// next line trips an assertion in Debian's build. Errors reach us through checkpoints anyway.
std::shared_ptr<rocksdb::Logger> NoInfoLog();

// When an ingestion fails, RocksDB 7 deletes the new table, even if what failed was the sync of a
// manifest that already names it. That tier would never open again. Through this Env the table
// stays, and the next opening for writing either adopts or deletes it.
//
// Threads:  env() from any thread, and Run from one at a time.
// Lifetime: outlives the database that uses env().
class IngestionGuard {
 public:
  explicit IngestionGuard(FileSystem& files);
  ~IngestionGuard();

  rocksdb::Env* env() const { return env_.get(); }

  // Runs `ingest`, which must do its work on this thread.
  Status Run(const std::function<Status()>& ingest);

 private:
  class Files;

  std::shared_ptr<Files> files_;
  std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace baton
