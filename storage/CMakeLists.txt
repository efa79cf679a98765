find_package(absl CONFIG REQUIRED)
find_package(RocksDB CONFIG REQUIRED)

baton_library(baton_storage
  SOURCES defragmenter.cc epoch.cc expiry_schedule.cc index.cc pruner.cc record.cc sorted_run.cc store.cc tier.cc
          tier_files.cc
  PUBLIC baton_runtime
  PRIVATE absl::btree absl::flat_hash_set RocksDB::rocksdb-shared)
