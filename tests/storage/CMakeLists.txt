find_package(rapidcheck CONFIG REQUIRED)

baton_test(storage_test
  SOURCES index/index_test.cc tier/sorted_run_test.cc versions/record_test.cc
  LIBRARIES baton_storage rapidcheck)
