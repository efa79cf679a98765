find_package(rapidcheck CONFIG REQUIRED)

baton_test(storage_test
  SOURCES epoch_test.cc index_test.cc
  LIBRARIES baton_storage rapidcheck)
