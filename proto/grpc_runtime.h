#pragma once

namespace baton::wire {

// Call before using gRPC. Any thread, any number of times.
void TuneGrpcRuntime();

}  // namespace baton::wire
