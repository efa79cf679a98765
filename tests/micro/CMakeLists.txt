find_package(absl CONFIG REQUIRED)
find_package(benchmark CONFIG REQUIRED)
find_package(TBB CONFIG REQUIRED)

baton_program(index-bench
  SOURCES index_bench.cc
  LIBRARIES baton_storage absl::btree benchmark::benchmark_main TBB::tbb)
