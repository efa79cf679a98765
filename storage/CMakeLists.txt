find_package(absl CONFIG REQUIRED)
find_package(RocksDB CONFIG REQUIRED)

baton_library(baton_storage
  SOURCES epoch.cc expiry_schedule.cc index.cc key_batch.cc pruner.cc record.cc store.cc tier.cc
          tier_files.cc
  PUBLIC baton_runtime
  PRIVATE absl::btree RocksDB::rocksdb-shared)
