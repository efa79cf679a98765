find_package(absl CONFIG REQUIRED)

baton_library(baton_ops
  SOURCES backup.cc backup_file.cc dump.cc inspect.cc restore.cc salvage.cc time_text.cc
  PUBLIC baton_txn
  PRIVATE absl::time)
