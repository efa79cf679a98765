find_package(Boost CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(RocksDB CONFIG REQUIRED)

baton_library(baton_storage
  SOURCES defragmenter.cc pruner.cc schedule.cc store.cc history/history_file.cc
          history/history_file_writer.cc history/history_folder.cc history/history_store.cc
          history/layer.cc history/recent_changes.cc index/index.cc tier/sorted_run.cc
          tier/table_check.cc tier/table_cursor.cc tier/tier.cc tier/tier_files.cc
          versions/record.cc versions/row.cc versions/version.cc versions/warm_allocation.cc
  PUBLIC baton_runtime
  PRIVATE absl::btree absl::flat_hash_set absl::inlined_vector Boost::headers
          RocksDB::rocksdb-shared)
