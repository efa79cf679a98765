find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

baton_library(baton_stress_parts
  SOURCES activity.cc bank.cc crowd.cc journal.cc link.cc pressure.cc settling_driver.cc verdict.cc
          work.cc ../../bench/interrupts.cc
  PUBLIC baton_history_client_driver
  PRIVATE nlohmann_json::nlohmann_json)

baton_program(baton-stress
  SOURCES main.cc
  LIBRARIES baton_stress_parts CLI11::CLI11)

if(BATON_TESTS)
  baton_test(stress_test
    SOURCES stress_test.cc
    LIBRARIES baton_stress_parts baton_system_support GTest::gmock)
  add_dependencies(stress_test baton-stress)
  baton_pytest(cluster)
endif()
