baton_library(baton_test_support
  SOURCES seed.cc temp_dir.cc
  PUBLIC baton_base GTest::gtest)
