baton_library(baton_ops
  SOURCES backup.cc backup_file.cc dump.cc inspect.cc restore.cc salvage.cc
  PUBLIC baton_time_text baton_txn)
