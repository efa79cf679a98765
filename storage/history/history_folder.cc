#include "storage/history/history_folder.h"

#include <rocksdb/cache.h>
#include <rocksdb/env.h>
#include <rocksdb/options.h>
#include <rocksdb/table.h>

#include <charconv>
#include <utility>

#include "base/error.h"
#include "base/units.h"
#include "storage/tier/table_check.h"
#include "storage/tier/tier_files.h"

namespace baton {
namespace {

std::shared_ptr<const rocksdb::Options> HistoryOptionsOn(FileSystem& files) {
  constexpr std::size_t kCacheBytes = 2 * kMiB;
  rocksdb::BlockBasedTableOptions tables = PortableTableOptions();
  // Indexes are read a block at a time too, so that memory does not grow with the history.
  tables.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  tables.block_cache = rocksdb::NewLRUCache(kCacheBytes, /*num_shard_bits=*/0);

  struct OptionsWithEnv : rocksdb::Options {
    std::unique_ptr<rocksdb::Env> own_env;
  };
  auto options = std::make_shared<OptionsWithEnv>();
  options->own_env = rocksdb::NewCompositeEnv(WithTableCheck(files));
  options->env = options->own_env.get();
  options->table_factory.reset(rocksdb::NewBlockBasedTableFactory(tables));
  options->compression = rocksdb::kLZ4Compression;
  // Both as for the tier.
  options->bytes_per_sync = kMiB;
  options->writable_file_max_buffer_size = 128 * kKiB;
  return options;
}

}  // namespace

HistoryFolder::HistoryFolder(FileSystem& files, Path path, std::uint64_t owner)
    : files_(&files), path_(std::move(path)), owner_(owner), options_(HistoryOptionsOn(files)) {}

Path HistoryFolder::PathOf(Position end) const { return path_ / fmt::format("{:020}.sst", end); }

Result<std::vector<Position>> HistoryFolder::List() const {
  std::vector<Position> ends;
  const auto folder = files_->Inspect(path_);
  BATON_TRY(folder);
  if (!*folder) return ends;
  const auto names = files_->List(path_);
  BATON_TRY(names);
  for (const std::string& name : *names) {
    Position end = 0;
    std::from_chars(name.data(), name.data() + name.size(), end);
    if (PathOf(end).filename() == name) ends.push_back(end);
  }
  return ends;
}

}  // namespace baton
