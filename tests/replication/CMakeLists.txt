baton_test(replication_test
  SOURCES libraft_test.cc message_test.cc raft_test.cc simulated_cluster.cc simulated_disk.cc
          simulated_network.cc simulation_test.cc
  LIBRARIES baton_replication)
