find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

baton_program(baton-bench
  SOURCES
    bulk_workload.cc command_line.cc driver.cc embedded_store.cc hot_workloads.cc idle_watchers.cc
    interrupts.cc jobs_workload.cc main.cc network_store.cc open_snapshot.cc point_workloads.cc
    report.cc scan_workloads.cc table.cc transfer_workload.cc workload.cc ycsb_workload.cc
  LIBRARIES baton_client baton_txn CLI11::CLI11 nlohmann_json::nlohmann_json)
