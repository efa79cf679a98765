#pragma once

// etcd's clients know an error by its whole message. Here one travels as a Status with that
// message, between members too, and gets its gRPC code at the edge.

#include <grpcpp/support/status.h>

#include <cstdint>

#include "baton/status.h"

namespace baton::server::etcd {

enum class Fault : std::uint8_t {
  kCompacted,
  kFutureRevision,
  kLeaseTtlTooLarge,
  kEmptyKey,
  kKeyNotFound,
  kValueProvided,
  kLeaseProvided,
  kDuplicateKey,
  kTooManyOperations,
  kRequestTooLarge,
  kInvalidSort,
  kWrongPassword,
  kNoUser,
  kLeaseNotFound,
  kLeaseExists,
  kAuthNotEnabled,
  kNotLeader,
  kBadTransferee,
  kNoSpace,
  kTooManyRequests,
  kNoLeader,
  kStopped,
  kTimedOut,
  kInvalidToken,
  kPermissionDenied,
  kEmptyWatchRange,
  kDuplicateWatchId,
  kSessionExpired,
  kElectionNotLeader,
  kElectionNoLeader,
  kMissingLeaderKey,
  kAlarmFromClient,
};

Status ErrorOf(Fault fault);

// What etcd would say. A failure that it has no words for keeps Baton's.
grpc::Status ToEtcd(const Status& status);

}  // namespace baton::server::etcd
