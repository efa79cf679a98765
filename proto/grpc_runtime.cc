#include "proto/grpc_runtime.h"

#include <absl/synchronization/mutex.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/support/channel_arguments.h>
#include <openssl/crypto.h>

#include "proto/convert.h"

namespace baton::wire {

void TuneGrpcRuntime() {
  // Debian builds Abseil with its debugging aid for lock order on, which puts every mutex that gRPC
  // takes through one process-wide graph.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // gRPC's threads may outlive main, so OpenSSL must not be torn down at exit.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
}

void TuneTransport(grpc::ChannelArguments& client) {
  // Room for the largest value that a server can be set to take, and a full page beside it.
  client.SetMaxReceiveMessageSize(16 * kMiB);
  client.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // Or all would share one socket.
  client.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);          // It would capture even loopback.
  client.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);             // Only we know what is safe to repeat.
  client.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  client.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMs);
  client.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
}

void TuneTransport(grpc::ServerBuilder& server) {
  server.SetMaxReceiveMessageSize(kRequestMessageBytesMax);
  // Beyond this gRPC ends the whole connection, so the server refuses calls well short of it.
  server.AddChannelArgument(GRPC_ARG_MAX_METADATA_SIZE, static_cast<int>(kMiB));
  // gRPC would inflate a message in full, whatever its size. The server does that itself.
  server.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
  server.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kKeepaliveMs);
  // Without pings, a frozen client would keep its transactions for ever.
  server.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  server.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMs);
  server.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  server.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  server.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                            kKeepaliveMs / 10);
  server.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
}

}  // namespace baton::wire
