find_package(Boost CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

baton_program(baton-server
  SOURCES
    admin.cc config.cc handlers.cc listen_address.cc main.cc outbox.cc server.cc session.cc
    streams.cc unary_calls.cc worker.cc
  LIBRARIES
    baton_txn baton_proto baton_health_generated gRPC::grpc++_reflection Boost::headers CLI11::CLI11
    spdlog::spdlog)
