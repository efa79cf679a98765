# Links nothing of the engine, so it cannot share the engine's mistakes.
baton_library(baton_history_checker
  SOURCES checker.cc dependency_graph.cc evidence.cc serial_order.cc watcher.cc
  PUBLIC baton_base)

baton_library(baton_history_worker
  SOURCES recorder.cc worker.cc
  PUBLIC baton_history_checker)

if(NOT BATON_ENGINE_ONLY)
  baton_library(baton_history_client_driver
    SOURCES client_driver.cc
    PUBLIC baton_history_worker baton_client)
endif()

# All of the above is also part of baton-stress, and so needs no test framework.
if(NOT BATON_TESTS)
  return()
endif()

baton_library(baton_history_workload
  SOURCES workload.cc
  PUBLIC baton_history_worker baton_test_support)

baton_library(baton_history_engine_driver
  SOURCES engine_driver.cc
  PUBLIC baton_history_workload baton_engine_support)

baton_test(history_test
  SOURCES checker_test.cc schedules_test.cc threads_test.cc
  LIBRARIES baton_history_engine_driver)

if(NOT BATON_ENGINE_ONLY)
  baton_test(server_history_test
    SOURCES server_test.cc
    LIBRARIES baton_history_client_driver baton_history_workload baton_system_support)
endif()
