#pragma once

// Failures as gRPC statuses, for the calls that end with one.

#include <grpcpp/support/status.h>

#include <optional>

#include "baton/status.h"

namespace baton::wire {

// The fitting gRPC status, with the failure itself among its details.
grpc::Status ToGrpc(const Status& status);

// The failure that the server attached, or nothing if `status` came from the transport.
std::optional<Status> FromGrpc(const grpc::Status& status);

}  // namespace baton::wire
