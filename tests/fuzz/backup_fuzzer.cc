// The readers of backups and archives, and what a restore does with their records. The input is a
// row of steps, each of which adds a valid block or raw bytes to the backup or to an archive file.

#include <functional>
#include <map>

#include "base/coding.h"
#include "ops/backup_file.h"
#include "ops/dump.h"
#include "ops/inspect.h"
#include "tests/support/fake_disk.h"
#include "tests/support/test_store.h"
#include "txn/commit/idempotency_record.h"
#include "txn/recovery/loader.h"
#include "wal/archive.h"

namespace baton {
namespace {

void WriteFiles(Decoder& recipe, FakeDisk& disk, const wal::Archive& archive) {
  struct Growing {
    BlockEncoder blocks;
    std::string bytes;
  };
  std::map<Path, Growing> files;
  for (Growing* file = &files["/backup"]; !recipe.done();) {
    const unsigned step = recipe.Fixed<std::uint8_t>() % 3;
    if (step == 0) file->bytes += file->blocks.Encode(recipe.String());
    if (step == 1) file->bytes += recipe.String();
    if (step == 2) {
      const Position start = recipe.Varint();
      file = &files[archive.PathOf(start)];
      file->bytes += file->blocks.Encode(archive.EncodeHeader(start));
    }
  }
  BATON_CHECK(disk.CreateDirectory(archive.directory()).ok());
  for (const auto& [path, file] : files) {
    BATON_CHECK((*disk.Create(path, FileSystem::Access::kBytes))->WriteAt(0, file.bytes).ok());
  }
}

void FuzzBackup(std::string_view input) {
  FakeDisk disk;
  const wal::Archive archive{&disk, "/archive", 0};
  Decoder recipe(input);
  WriteFiles(recipe, disk, archive);
  (void)DumpArchive(disk, archive.root, {.print = [](std::string_view line) {
                      BATON_CHECK(line.find('\n') == std::string::npos);
                    }});
  const Result<CheckedBackup> checked = CheckBackup(disk, "/backup", archive.root);
  if (!checked.ok()) return;

  // What passes the check can be loaded, and its idempotency records can be read.
  TestStore data;
  Loader loader(data.store, data.system_tables, data.leases, data.clock, 1);
  const wal::RecordVisitor add = std::bind_front(&Applier::Apply, &loader);
  BATON_CHECK(BackupReader::Open(disk, "/backup")->Read(add).ok());
  BATON_CHECK(wal::ReadArchive(archive, checked->header.version, add).ok());
  loader.Finish();
  for (std::size_t shard = 0; shard < data.ids.shard_count(); ++shard) {
    data.ids.VisitShard(shard, [](const Row& row) {
      DecodeIdempotencyRecord({std::string(*row.value), row.commit, row.expires_at});
    });
  }
}

}  // namespace
}  // namespace baton

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  baton::FuzzBackup({reinterpret_cast<const char*>(data), size});
  return 0;
}
