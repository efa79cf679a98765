find_package(OpenSSL REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

baton_library(baton_system_support
  SOURCES certificates.cc cluster_processes.cc loopback.cc process.cc relay.cc reserved_port.cc
          server_process.cc system_test.cc
  PUBLIC baton_client baton_test_support
  PRIVATE baton_proto OpenSSL::Crypto)
target_compile_definitions(baton_system_support PRIVATE BATON_BIN_DIR="${PROJECT_BINARY_DIR}/bin")
add_dependencies(baton_system_support baton-server)

baton_test(system_test
  SOURCES cluster_test.cc contention_test.cc crash_test.cc data_test.cc idempotency_test.cc
          isolation_test.cc lifecycle_test.cc locks_test.cc order_test.cc stock_stub_test.cc
          tools_test.cc
  LIBRARIES baton_system_support baton_shell_parser baton_proto baton_health_generated
            nlohmann_json::nlohmann_json)
add_dependencies(system_test baton)

# Preloaded ahead of any sanitizer's runtime, and so built without.
add_library(faulty_disk MODULE faulty_disk.cc)
target_compile_options(faulty_disk PRIVATE -fno-sanitize=all)
target_link_options(faulty_disk PRIVATE -fno-sanitize=all)

baton_test(disk_test SOURCES disk_test.cc LIBRARIES baton_system_support)
target_compile_definitions(disk_test PRIVATE BATON_FAULTY_DISK="$<TARGET_FILE:faulty_disk>")
add_dependencies(disk_test faulty_disk)
