baton_test(simulation_test
  SOURCES bad_bytes_test.cc fiber.cc images.cc machine.cc observer.cc scenarios_test.cc
          simulated_client.cc simulation_test.cc threads_test.cc world.cc
  LIBRARIES baton_history_engine_driver baton_simulated_network)
