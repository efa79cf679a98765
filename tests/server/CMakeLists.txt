find_package(nlohmann_json CONFIG REQUIRED)

baton_test(server_test
  SOURCES access_test.cc config_test.cc deployment_test.cc memory_test.cc monitoring_test.cc
          overload_test.cc parts_test.cc revocation_test.cc server_test.cc settings_test.cc
          tls_test.cc transport_test.cc trouble_test.cc waiting_test.cc
  LIBRARIES baton_system_support baton_front_end baton_health_generated baton_stress_parts
            GTest::gmock nlohmann_json::nlohmann_json)
target_compile_definitions(server_test PRIVATE BATON_FAULTY_DISK="$<TARGET_FILE:faulty_disk>")
add_dependencies(server_test faulty_disk)
