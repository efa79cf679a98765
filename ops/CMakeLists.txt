find_package(absl CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

baton_library(baton_ops
  SOURCES backup.cc backup_file.cc dump.cc dump_format.cc inspect.cc restore.cc salvage.cc
  PUBLIC baton_time_text baton_txn
  PRIVATE absl::strings nlohmann_json::nlohmann_json)
