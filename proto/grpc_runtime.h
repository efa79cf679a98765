#pragma once

// How both ends, and the echo that they are measured against, set gRPC up.
//
// One more thing is theirs to do: on a stream, write before reading again. Having taken a message,
// gRPC owes its peer a window update. That rides on the next write, but a read that finds nothing
// sends it at once and alone, which doubles the packets and the wake-ups of a round trip.

namespace grpc {
class ChannelArguments;
class ServerBuilder;
}  // namespace grpc

namespace baton::wire {

// Call before using gRPC or OpenSSL. Any thread, any number of times.
void TuneGrpcRuntime();

void TuneTransport(grpc::ChannelArguments& client);
void TuneTransport(grpc::ServerBuilder& server);

}  // namespace baton::wire
