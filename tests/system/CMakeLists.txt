baton_library(baton_system_support
  SOURCES process.cc server_process.cc
  PUBLIC baton_test_support)
target_compile_definitions(baton_system_support PRIVATE BATON_BIN_DIR="${PROJECT_BINARY_DIR}/bin")
if(TARGET baton-server)
  add_dependencies(baton_system_support baton-server)
endif()
