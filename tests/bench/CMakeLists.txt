find_package(nlohmann_json CONFIG REQUIRED)

baton_test(bench_test
  SOURCES program_test.cc statistics_test.cc write_journal_test.cc
          ${PROJECT_SOURCE_DIR}/bench/table.cc ${PROJECT_SOURCE_DIR}/bench/workloads/write_journal.cc
  LIBRARIES baton_system_support nlohmann_json::nlohmann_json)
add_dependencies(bench_test baton-bench)

# The parts of scripts/compare that need no peer.
baton_pytest(compare compare)
