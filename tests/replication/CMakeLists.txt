baton_library(baton_simulated_network
  SOURCES simulated_disk.cc simulated_network.cc
  PUBLIC baton_replication baton_test_support)

if(NOT BATON_SANITIZE STREQUAL "thread")  # These have no threads.
  baton_test(replication_test
    SOURCES libraft_test.cc message_test.cc raft_test.cc simulated_cluster.cc simulation_test.cc
    LIBRARIES baton_simulated_network)
endif()
