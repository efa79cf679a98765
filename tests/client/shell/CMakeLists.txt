find_package(nlohmann_json CONFIG REQUIRED)

baton_test(shell_text_test
  SOURCES completion_test.cc formats_test.cc parser_test.cc
  LIBRARIES baton_shell_formats baton_shell_parser)

baton_test(shell_test
  SOURCES access_test.cc applications_test.cc cluster_test.cc commands_test.cc files_test.cc
          history_test.cc import_test.cc leases_test.cc lifetimes_test.cc limits_test.cc
          prompt_test.cc shell_test.cc terminal.cc top_test.cc watch_wire_test.cc
  LIBRARIES baton_proto baton_shell baton_system_support nlohmann_json::nlohmann_json)
add_dependencies(shell_test baton)
