find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

baton_program(baton-bench
  SOURCES command_line.cc driver.cc embedded_store.cc held_leases.cc idle_watchers.cc interrupts.cc
          main.cc network_store.cc open_snapshot.cc report.cc table.cc workload.cc
          workloads/bulk_workload.cc workloads/hot_workloads.cc workloads/jobs_workload.cc
          workloads/past_workload.cc workloads/point_workloads.cc workloads/scan_workloads.cc
          workloads/transfer_workload.cc workloads/write_journal.cc workloads/ycsb_workload.cc
  LIBRARIES baton_client baton_txn CLI11::CLI11 nlohmann_json::nlohmann_json)

if(BATON_TESTS)
  add_subdirectory(micro)
endif()
