find_package(Boost CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(ZLIB REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
# Its own package file also wants an HTTP server and an HTTP client.
find_library(BATON_PROMETHEUS prometheus-cpp-core REQUIRED)

baton_library(baton_front_end
  SOURCES
    server.cc
    access/authorize.cc access/certificates.cc access/client_authorities.cc
    access/cluster_secrets.cc access/key_set.cc access/pem.cc
    access/principal.cc access/tls_credentials.cc access/tokens.cc
    cluster/cluster_member.cc cluster/enrollment.cc cluster/link.cc cluster/options.cc
    cluster/peer_call.cc cluster/peer_loop.cc cluster/peers.cc cluster/snapshot_transfers.cc
    etcd/compare.cc etcd/context.cc etcd/errors.cc etcd/gateway.cc etcd/import.cc etcd/json.cc
    etcd/json_call.cc etcd/leader_call.cc etcd/leases.cc etcd/locks.cc etcd/maintenance.cc
    etcd/range.cc etcd/read_only_txn.cc etcd/reply_batch.cc etcd/service.cc etcd/sniff.cc
    etcd/txn.cc etcd/txn_checks.cc etcd/watch_stream.cc
    monitoring/figures.cc monitoring/logging.cc monitoring/metrics.cc monitoring/queued_sink.cc
    monitoring/request_stats.cc monitoring/slow_log.cc monitoring/stall_monitor.cc
    quota/available_memory.cc quota/connection_limiter.cc quota/quota_pool.cc
    rpc/admin_service.cc rpc/bidi_streaming_calls.cc rpc/cluster_service.cc rpc/forwarder.cc
    rpc/health_service.cc rpc/reflection_service.cc
    rpc/request_message.cc rpc/server_streaming_calls.cc rpc/trusted_peers.cc rpc/unary_calls.cc
    session/async_condition.cc session/call_context.cc session/decoded_request.cc
    session/handlers.cc session/outbox.cc session/reply_memory_queue.cc
    session/request_flow_control.cc session/request_tracker.cc session/resend_queue.cc
    session/session.cc session/standalone_runner.cc session/sync_queue.cc
    session/transaction_reporter.cc session/transaction_runner.cc session/worker.cc
  PUBLIC baton_ops baton_proto baton_replication spdlog::spdlog
  PRIVATE baton_etcd_generated baton_health_generated baton_peer_generated
          baton_reflection_generated absl::strings
          nlohmann_json::nlohmann_json OpenSSL::SSL ZLIB::ZLIB ${BATON_PROMETHEUS})
target_compile_definitions(baton_front_end PRIVATE BATON_VERSION="${PROJECT_VERSION}")

baton_program(baton-server
  SOURCES
    program/access_markers.cc program/config.cc program/config_file.cc program/daemon.cc
    program/environment.cc program/heap.cc program/http_server.cc program/listener.cc
    program/main.cc program/memory_gauge.cc program/server_settings.cc program/tools.cc
  LIBRARIES baton_front_end Boost::headers CLI11::CLI11 tomlplusplus::tomlplusplus)
