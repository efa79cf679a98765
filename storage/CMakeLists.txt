find_package(absl CONFIG REQUIRED)
find_package(RocksDB CONFIG REQUIRED)

baton_library(baton_storage
  SOURCES defragmenter.cc expiry_schedule.cc pruner.cc store.cc index/index.cc tier/sorted_run.cc
          tier/tier.cc tier/tier_files.cc versions/record.cc versions/version.cc
  PUBLIC baton_runtime
  PRIVATE absl::btree absl::flat_hash_set RocksDB::rocksdb-shared)
