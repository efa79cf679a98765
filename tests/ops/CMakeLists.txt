baton_test(ops_test
  SOURCES archive_test.cc backup_test.cc salvage_test.cc upgrade_test.cc
  LIBRARIES baton_engine_support baton_ops)
