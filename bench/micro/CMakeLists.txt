find_package(absl CONFIG REQUIRED)
find_package(benchmark CONFIG REQUIRED)
find_package(RocksDB CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)

baton_program(index-bench
  SOURCES index_bench.cc
  LIBRARIES baton_storage absl::btree benchmark::benchmark_main TBB::tbb)

baton_program(inserter-bench
  SOURCES inserter_bench.cc
  LIBRARIES baton_wal benchmark::benchmark_main)

# Whatever shares a padded type with the inserter must be compiled with it.
baton_program(inserter-bench-unpadded
  SOURCES inserter_bench.cc ../../base/executor.cc ../../base/per_thread.cc ../../base/wait_list.cc
          ../../wal/inserter.cc
  LIBRARIES baton_base benchmark::benchmark_main)
target_compile_definitions(inserter-bench-unpadded PRIVATE BATON_CACHE_LINE_BYTES=8)

baton_program(rocksdb-bench
  SOURCES rocksdb_bench.cc
  LIBRARIES baton_client baton_test_support benchmark::benchmark_main RocksDB::rocksdb-shared)

# It replaces operator new, which a sanitizer needs for itself.
if(NOT BATON_SANITIZE)
  baton_program(transaction-bench SOURCES transaction_bench.cc LIBRARIES baton_client baton_txn)
  add_test(NAME transactions_allocate_only_their_versions COMMAND transaction-bench)
endif()

add_subdirectory(echo)
