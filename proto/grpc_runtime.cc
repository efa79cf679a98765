#include "proto/grpc_runtime.h"

#include <absl/synchronization/mutex.h>

namespace baton::wire {

void TuneGrpcRuntime() {
  // Debian builds Abseil with its debugging aid for lock order on, which puts every mutex that gRPC
  // takes through one process-wide graph.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

}  // namespace baton::wire
