find_package(CLI11 CONFIG REQUIRED)
find_package(Protobuf MODULE REQUIRED)
find_package(gRPC CONFIG REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
baton_proto_library(baton_echo_generated ${CMAKE_CURRENT_SOURCE_DIR} echo)

baton_program(echo-bench
  SOURCES driver.cc log.cc main.cc server.cc
  LIBRARIES baton_echo_generated baton_client baton_runtime baton_proto CLI11::CLI11)
