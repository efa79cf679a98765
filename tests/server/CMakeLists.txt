find_package(nlohmann_json CONFIG REQUIRED)

baton_test(server_test
  SOURCES
    raw_socket.cc server_fixture.cc
    access/access_test.cc access/authorize_test.cc access/key_set_test.cc access/revocation_test.cc
    access/cluster_secrets_test.cc access/lease_access_test.cc access/tls_test.cc
    monitoring/monitoring_test.cc monitoring/request_stats_test.cc monitoring/stall_test.cc
    program/config_test.cc program/deployment_test.cc program/settings_test.cc
    quota/available_memory_test.cc quota/connection_quota_test.cc quota/memory_test.cc
    quota/overload_test.cc quota/sizing_test.cc
    rpc/read_policy_test.cc rpc/transport_test.cc
    session/decoded_request_test.cc session/flush_delay_policy_test.cc
    session/waiting_test.cc
  LIBRARIES baton_system_support baton_front_end baton_health_generated baton_stress_parts
            GTest::gmock nlohmann_json::nlohmann_json)
target_compile_definitions(server_test PRIVATE BATON_FAULTY_DISK="$<TARGET_FILE:faulty_disk>")
add_dependencies(server_test faulty_disk)
