find_package(nlohmann_json CONFIG REQUIRED)

baton_test(client_test
  SOURCES arguments_test.cc backup_test.cc client_test.cc cluster_test.cc cursor_test.cc
          deadline_test.cc history_test.cc idempotency_test.cc keys_test.cc lease_test.cc
          lifetime_test.cc limits_test.cc lock_test.cc one_shot_test.cc refusal_test.cc
          restart_test.cc router_test.cc security_test.cc watch_test.cc watch_wire_test.cc
  LIBRARIES baton_system_support baton_proto nlohmann_json::nlohmann_json)

add_subdirectory(python)
add_subdirectory(shell)
