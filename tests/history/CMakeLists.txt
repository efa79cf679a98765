# Links nothing of the engine, so it cannot share the engine's mistakes.
baton_library(baton_history_checker
  SOURCES checker.cc dependency_graph.cc evidence.cc serial_order.cc
  PUBLIC baton_base)

baton_library(baton_history_workload
  SOURCES recorder.cc worker.cc workload.cc
  PUBLIC baton_history_checker baton_test_support)

baton_library(baton_history_engine_driver
  SOURCES engine_driver.cc
  PUBLIC baton_history_workload baton_engine_support)

baton_test(history_test
  SOURCES checker_test.cc schedules_test.cc threads_test.cc
  LIBRARIES baton_history_engine_driver)

if(NOT BATON_ENGINE_ONLY)
  baton_test(server_history_test
    SOURCES server_test.cc
    LIBRARIES baton_history_workload baton_system_support)
endif()
