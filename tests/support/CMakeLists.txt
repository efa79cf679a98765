baton_library(baton_test_support
  SOURCES seed.cc temp_dir.cc
  PUBLIC baton_base GTest::gtest)

baton_library(baton_engine_support
  SOURCES fake_disk.cc test_database.cc
  PUBLIC baton_test_support baton_txn)
