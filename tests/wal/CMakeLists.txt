baton_test(wal_test SOURCES inserter_test.cc log_test.cc LIBRARIES baton_engine_support)
