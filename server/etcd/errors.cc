#include "server/etcd/errors.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/not_leader.h"
#include "proto/grpc_status.h"

namespace baton::server::etcd {
namespace {

struct Wording {
  Fault fault;
  Code code;  // What the metrics count it as.
  grpc::StatusCode grpc_code;
  std::string_view text;
};

constexpr Wording Invalid(Fault fault, std::string_view text) {
  return {fault, Code::kInvalidArgument, grpc::INVALID_ARGUMENT, text};
}

constexpr Wording Unmet(Fault fault, grpc::StatusCode grpc_code, std::string_view text) {
  return {fault, Code::kConditionFailed, grpc_code, text};
}

constexpr auto kWordings = [] {
  using enum Fault;
  return std::to_array<Wording>({
      {kCompacted, Code::kHistoryGone, grpc::OUT_OF_RANGE,
       "etcdserver: mvcc: required revision has been compacted"},
      {kFutureRevision, Code::kOutOfRange, grpc::OUT_OF_RANGE,
       "etcdserver: mvcc: required revision is a future revision"},
      {kLeaseTtlTooLarge, Code::kOutOfRange, grpc::OUT_OF_RANGE, "etcdserver: too large lease TTL"},
      Invalid(kEmptyKey, "etcdserver: key is not provided"),
      Unmet(kKeyNotFound, grpc::INVALID_ARGUMENT, "etcdserver: key not found"),
      Invalid(kValueProvided, "etcdserver: value is provided"),
      Invalid(kLeaseProvided, "etcdserver: lease is provided"),
      Invalid(kDuplicateKey, "etcdserver: duplicate key given in txn request"),
      Invalid(kTooManyOperations, "etcdserver: too many operations in txn request"),
      {kRequestTooLarge, Code::kTooLarge, grpc::INVALID_ARGUMENT,
       "etcdserver: request is too large"},
      Invalid(kInvalidSort, "etcdserver: invalid sort option"),
      {kWrongPassword, Code::kUnauthenticated, grpc::INVALID_ARGUMENT,
       "etcdserver: authentication failed, invalid user ID or password"},
      {kNoUser, Code::kUnauthenticated, grpc::INVALID_ARGUMENT, "etcdserver: user name is empty"},
      Unmet(kLeaseNotFound, grpc::NOT_FOUND, "etcdserver: requested lease not found"),
      Unmet(kLeaseExists, grpc::FAILED_PRECONDITION, "etcdserver: lease already exists"),
      Unmet(kAuthNotEnabled, grpc::FAILED_PRECONDITION,
            "etcdserver: authentication is not enabled"),
      Unmet(kNotLeader, grpc::FAILED_PRECONDITION, "etcdserver: not leader"),
      Unmet(kBadTransferee, grpc::FAILED_PRECONDITION, "etcdserver: bad leader transferee"),
      {kNoSpace, Code::kOutOfMemory, grpc::RESOURCE_EXHAUSTED,
       "etcdserver: mvcc: database space exceeded"},
      {kTooManyRequests, Code::kOverloaded, grpc::RESOURCE_EXHAUSTED,
       "etcdserver: too many requests"},
      {kNoLeader, Code::kUnavailable, grpc::UNAVAILABLE, "etcdserver: no leader"},
      {kStopped, Code::kUnavailable, grpc::UNAVAILABLE, "etcdserver: server stopped"},
      {kTimedOut, Code::kOutcomeUnknown, grpc::UNAVAILABLE, "etcdserver: request timed out"},
      {kInvalidToken, Code::kUnauthenticated, grpc::UNAUTHENTICATED,
       "etcdserver: invalid auth token"},
      {kPermissionDenied, Code::kPermissionDenied, grpc::PERMISSION_DENIED,
       "etcdserver: permission denied"},
      Invalid(kEmptyWatchRange, "mvcc: watcher range is empty"),
      Invalid(kDuplicateWatchId, "mvcc: duplicate watch ID provided on the WatchStream"),
      Unmet(kSessionExpired, grpc::UNKNOWN, "mutex: session is expired"),
      Unmet(kElectionNotLeader, grpc::UNKNOWN, "election: not leader"),
      Unmet(kElectionNoLeader, grpc::UNKNOWN, "election: no leader"),
      Unmet(kMissingLeaderKey, grpc::UNKNOWN, "\"leader\" field must be provided"),
      {kAlarmFromClient, Code::kInvalidArgument, grpc::UNIMPLEMENTED,
       "Baton raises its alarms by itself, and takes none from a client"},
  });
}();

const Wording& WordingOf(Fault fault) {
  return *std::ranges::find(kWordings, fault, &Wording::fault);
}

std::optional<Fault> FaultOf(const Status& status) {
  const auto* const own = std::ranges::find(kWordings, status.message(), &Wording::text);
  if (own != kWordings.end()) return own->fault;
  if (IsNotLeader(status)) return Fault::kNoLeader;
  switch (status.code()) {
    case Code::kHistoryGone:
      return Fault::kCompacted;
    case Code::kOutOfMemory:
      return Fault::kNoSpace;
    case Code::kOverloaded:
    case Code::kSnapshotTooOld:
      return Fault::kTooManyRequests;
    case Code::kLockTimeout:
    case Code::kDeadlock:
    case Code::kOutcomeUnknown:
      return Fault::kTimedOut;
    case Code::kUnauthenticated:
      return Fault::kInvalidToken;
    case Code::kPermissionDenied:
      return Fault::kPermissionDenied;
    default:
      return std::nullopt;
  }
}

}  // namespace

Status ErrorOf(Fault fault) {
  const Wording& wording = WordingOf(fault);
  return {wording.code, std::string(wording.text)};
}

grpc::Status ToEtcd(const Status& status) {
  if (status.ok()) return grpc::Status::OK;
  const std::optional<Fault> fault = FaultOf(status);
  if (!fault) return {wire::ToGrpc(status).error_code(), status.ToString()};
  return {WordingOf(*fault).grpc_code, std::string(WordingOf(*fault).text)};
}

}  // namespace baton::server::etcd
