find_package(Boost CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
# Its own package file also wants an HTTP server and an HTTP client.
find_library(BATON_PROMETHEUS prometheus-cpp-core REQUIRED)

baton_library(baton_front_end
  SOURCES
    admin.cc admission.cc feeds.cc handlers.cc health.cc incoming.cc outbox.cc server.cc session.cc
    attendant.cc received.cc reply_line.cc session_waiting.cc waitlist.cc
    streams.cc unary_calls.cc worker.cc access/authorize.cc access/tls_credentials.cc
    monitoring/figures.cc monitoring/metrics.cc monitoring/transaction_tally.cc
    available_memory.cc connections.cc quota.cc access/certificates.cc access/rights.cc access/tokens.cc
    monitoring/logging.cc monitoring/request_stats.cc monitoring/slow_log.cc
    access/client_authorities.cc access/pem.cc access/trusted_peers.cc monitoring/queued_sink.cc
    monitoring/stall_monitor.cc reflection.cc
  PUBLIC baton_ops baton_proto spdlog::spdlog
  PRIVATE baton_health_generated baton_reflection_generated nlohmann_json::nlohmann_json
          OpenSSL::SSL ${BATON_PROMETHEUS})
target_compile_definitions(baton_front_end PRIVATE BATON_VERSION="${PROJECT_VERSION}")
target_link_libraries(baton_front_end PRIVATE ZLIB::ZLIB)

baton_program(baton-server
  SOURCES
    program/config.cc program/config_file.cc program/environment.cc program/protection.cc
    program/daemon.cc program/heap.cc program/http.cc program/listener.cc
    program/main.cc program/memory_gauge.cc program/server_settings.cc program/tools.cc
  LIBRARIES baton_front_end Boost::headers CLI11::CLI11 tomlplusplus::tomlplusplus)
