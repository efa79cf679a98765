#include "proto/grpc_status.h"

#include "baton/v1/status_details.pb.h"
#include "proto/convert.h"

namespace baton::wire {
namespace {

grpc::StatusCode GrpcCode(Code code) {
  switch (code) {
    case Code::kOk:
      return grpc::OK;
    case Code::kConflict:
    case Code::kDeadlock:
    case Code::kSnapshotTooOld:
    case Code::kLockTimeout:
    case Code::kLockBusy:
    case Code::kAborted:
      return grpc::ABORTED;
    case Code::kConditionFailed:
    case Code::kNotANumber:
    case Code::kReadOnly:
      return grpc::FAILED_PRECONDITION;
    case Code::kOutOfRange:
    case Code::kHistoryGone:
      return grpc::OUT_OF_RANGE;
    case Code::kInvalidArgument:
    case Code::kTooLarge:
      return grpc::INVALID_ARGUMENT;
    case Code::kOutOfMemory:
    case Code::kOverloaded:
    case Code::kTooManyIds:
      return grpc::RESOURCE_EXHAUSTED;
    case Code::kUnavailable:
      return grpc::UNAVAILABLE;
    case Code::kUnauthenticated:
      return grpc::UNAUTHENTICATED;
    case Code::kPermissionDenied:
      return grpc::PERMISSION_DENIED;
    case Code::kIoError:
      return grpc::INTERNAL;
    case Code::kCorruption:
      return grpc::DATA_LOSS;
    case Code::kOutcomeUnknown:
      break;
  }
  return grpc::UNKNOWN;
}

}  // namespace

grpc::Status ToGrpc(const Status& status) {
  if (status.ok()) return grpc::Status::OK;

  // Stock clients drop a call whose trailers pass 8 KiB, so bulky details are left out.
  v1::Error error = ToWire(status);
  const auto bulky = [&error] { return error.ByteSizeLong() > 2 * kKiB; };
  if (bulky()) error.clear_current();
  if (bulky()) error.clear_retry_token();
  while (bulky() && error.keys_size() > 0) error.mutable_keys()->RemoveLast();
  v1::StatusDetails details;
  details.set_code(GrpcCode(status.code()));
  details.set_message(status.ToString());
  details.add_details()->PackFrom(error);
  return {GrpcCode(status.code()), details.message(), details.SerializeAsString()};
}

std::optional<Status> FromGrpc(const grpc::Status& status) {
  if (status.ok()) return Status();
  v1::StatusDetails details;
  if (!details.ParseFromString(status.error_details())) return std::nullopt;
  for (const google::protobuf::Any& detail : details.details()) {
    if (v1::Error error; detail.UnpackTo(&error)) return FromWire(error);
  }
  return std::nullopt;
}

}  // namespace baton::wire
