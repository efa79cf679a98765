baton_test(base_test
  SOURCES base_test.cc durable_horizon_test.cc epoch_test.cc recycler_test.cc
  LIBRARIES baton_runtime)
