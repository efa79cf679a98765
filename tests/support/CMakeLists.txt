baton_library(baton_test_support
  SOURCES seed.cc temp_dir.cc
  PUBLIC baton_base GTest::gtest)

find_package(RocksDB CONFIG REQUIRED)

baton_library(baton_engine_support
  SOURCES cached_file.cc fake_disk.cc fake_disk_rocksdb.cc file_tree.cc test_database.cc
  PUBLIC baton_test_support baton_txn
  PRIVATE RocksDB::rocksdb-shared)
