find_package(Boost CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

baton_library(baton_front_end
  SOURCES
    admin.cc feeds.cc handlers.cc health.cc outbox.cc server.cc session.cc streams.cc unary_calls.cc
    worker.cc
  PUBLIC baton_ops baton_proto spdlog::spdlog
  PRIVATE baton_health_generated gRPC::grpc++_reflection)
target_compile_definitions(baton_front_end PRIVATE BATON_VERSION="${PROJECT_VERSION}")

baton_program(baton-server
  SOURCES config.cc listen_address.cc main.cc tools.cc
  LIBRARIES baton_front_end Boost::headers CLI11::CLI11)
