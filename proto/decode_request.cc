
#include "base/error.h"
#include "proto/decode_parts.h"
#include "proto/request.h"

namespace baton::wire {
namespace {

Status ReadMGet(std::string_view body, MGet& mget) {
  using M = v1::MGetRequest;
  const std::size_t count = CountFields(body, M::kKeysFieldNumber);
  if (count > kKeysMax) {
    return Error(Code::kTooLarge, "an mget of {} keys exceeds the limit of {}", count, kKeysMax);
  }
  mget.keys.reserve(count);
  Submessage at;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kKeysFieldNumber)) mget.keys.emplace_back(field.bytes);
    if (field.tag == BytesTag(M::kAtFieldNumber)) at.Add(field);
    if (field.tag == NumberTag(M::kStaleFieldNumber)) mget.stale = field.number != 0;
  }));
  return ReadWhen(at, mget.at);
}

Status ReadUsage(std::string_view body, Range& usage) {
  using M = v1::UsageRequest;
  Submessage bounds;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kRangeFieldNumber)) bounds.Add(field);
    if (field.tag == NumberTag(M::kDepthFieldNumber)) usage.depth = field.number;
  }));
  SentRange range;
  BATON_TRY(ReadRange(bounds.bytes(), range));
  usage.keys = range.keys();
  return {};
}

Status ReadWrites(Verb verb, std::string_view body, Writes& writes) {
  using M = v1::WritesRequest;
  std::size_t count = 0;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kOperationsFieldNumber)) ++count;
    if (field.tag == BytesTag(M::kResultFieldNumber)) writes.result = field.bytes;
  }));
  if (writes.result && verb != v1::Request::kCommitWrites) {
    return Error(Code::kInvalidArgument, "a result belongs on `commit_writes`");
  }
  if (count > kWritesMax) {
    return Error(Code::kTooLarge, "a request of {} writes exceeds the limit of {}; send several",
                 count, kWritesMax);
  }
  writes.encoded = body;
  return {};
}

Status ReadBegin(std::string_view body, TransactionOptions& options) {
  using M = v1::BeginRequest;
  if (CountFields(body, M::kLockKeysFieldNumber) > kKeysMax) {
    return Error(Code::kTooLarge, "a begin exceeds the limit of {} keys to lock", kKeysMax);
  }
  std::uint64_t isolation = 0;
  std::uint64_t lock_timeout = 0;
  std::uint64_t idle_timeout = 0;
  SentId id;
  Submessage at;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == NumberTag(M::kIsolationFieldNumber)) isolation = field.number;
    if (field.tag == NumberTag(M::kReadOnlyFieldNumber)) options.read_only = field.number != 0;
    if (field.tag == NumberTag(M::kDeferrableFieldNumber)) options.deferrable = field.number != 0;
    if (field.tag == BytesTag(M::kLockKeysFieldNumber)) options.lock_keys.emplace_back(field.bytes);
    if (field.tag == BytesTag(M::kRetryTokenFieldNumber)) options.retry_token = field.bytes;
    id.Note<M>(field);
    if (field.tag == NumberTag(M::kLockTimeoutMsFieldNumber)) lock_timeout = field.number;
    if (field.tag == NumberTag(M::kIdleTimeoutMsFieldNumber)) idle_timeout = field.number;
    if (field.tag == NumberTag(M::kStrictFieldNumber)) options.strict = field.number != 0;
    if (field.tag == NumberTag(M::kStaleFieldNumber)) options.stale = field.number != 0;
    if (field.tag == BytesTag(M::kAtFieldNumber)) at.Add(field);
  }));
  BATON_TRY(ReadWhen(at, options.at));
  BATON_TRY(id.GiveTo(options));
  BATON_TRY(SetEnum(options.isolation, isolation, v1::Isolation_MAX, "isolation level"));
  BATON_TRY(SetDuration(options.lock_timeout, lock_timeout));
  return SetDuration(options.idle_timeout, idle_timeout);
}

// These two are for a message with a single field.
template <typename M>
Status ReadBytes(std::string_view body, int only_field, std::string& bytes) {
  return ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(only_field)) bytes = field.bytes;
  });
}

template <typename M>
Status ReadNumber(std::string_view body, int only_field, std::uint64_t& number) {
  return ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == NumberTag(only_field)) number = field.number;
  });
}

Status ReadLeaseGrant(std::string_view body, LeaseGrant& grant) {
  using M = v1::LeaseGrantRequest;
  std::uint64_t ttl = 0;
  BATON_TRY(ReadNumber<M>(body, M::kTtlMsFieldNumber, ttl));
  return SetDuration(grant.ttl, ttl);
}

template <auto kRead>
Status ReadWrite(std::string_view body, Write& write) {
  SentId id;
  BATON_TRY(kRead(body, write.operation, id));
  return id.GiveTo(write);
}

}  // namespace

bool DecodeEnvelope(std::string_view request, Envelope& envelope, Submessage& body) {
  using M = v1::Request;
  const bool whole = ForEachField(request, [&](const Field& field) {
    if (field.tag == NumberTag(M::kIdFieldNumber)) envelope.id = field.number;
    if (field.tag == NumberTag(M::kTransactionFieldNumber)) envelope.transaction = field.number;
    if (field.tag == NumberTag(M::kTimeoutMsFieldNumber)) envelope.timeout_ms = field.number;
    if (field.has_bytes() && field.field() >= M::kGet && field.field() <= M::kLookUpId &&
        field.field() != M::kTimeoutMsFieldNumber) {
      body.Add(field);
    }
  });
  envelope.verb = static_cast<Verb>(body.field());
  return whole;
}

Status DecodeArguments(Verb verb, std::string_view body, Arguments& arguments) {
  switch (verb) {
    case v1::Request::kGet:
      return ReadGet(body, arguments.emplace<Get>());
    case v1::Request::kMget:
      return ReadMGet(body, arguments.emplace<MGet>());
    case v1::Request::kPut:
      return ReadWrite<ReadPut>(body, arguments.emplace<Write>());
    case v1::Request::kDelete:
      return ReadWrite<ReadDelete>(body, arguments.emplace<Write>());
    case v1::Request::kAdd:
      return ReadWrite<ReadAdd>(body, arguments.emplace<Write>());
    case v1::Request::kExpire:
      return ReadWrite<ReadExpire>(body, arguments.emplace<Write>());
    case v1::Request::kWrites:
    case v1::Request::kCommitWrites:
      return ReadWrites(verb, body, arguments.emplace<Writes>());
    case v1::Request::kScan:
      return ReadScan(body, arguments.emplace<ScanOptions>());
    case v1::Request::kCount:
    case v1::Request::kClear:
      return ReadRangeRequest(verb, body, arguments.emplace<Range>());
    case v1::Request::kUsage:
      return ReadUsage(body, arguments.emplace<Range>());
    case v1::Request::kBegin:
      return ReadBegin(body, arguments.emplace<TransactionOptions>());
    case v1::Request::kApply:
      return ReadApply(body, arguments.emplace<OneShot>());
    case v1::Request::kSavepoint:
    case v1::Request::kRollbackTo:
      return ReadBytes<v1::SavepointRequest>(body, v1::SavepointRequest::kNameFieldNumber,
                                             arguments.emplace<Savepoint>().name);
    case v1::Request::kLookUpId:
      return ReadBytes<v1::LookUpIdRequest>(body, v1::LookUpIdRequest::kIdempotencyIdFieldNumber,
                                            arguments.emplace<LookUpId>().id);
    case v1::Request::kInterrupt:
      return ReadNumber<v1::InterruptRequest>(body, v1::InterruptRequest::kIdFieldNumber,
                                              arguments.emplace<Interrupt>().id);
    case v1::Request::kLeaseGrant:
      return ReadLeaseGrant(body, arguments.emplace<LeaseGrant>());
    case v1::Request::kLeaseRenew:
    case v1::Request::kLeaseRevoke:
    case v1::Request::kLeaseShow:
      return ReadNumber<v1::LeaseRequest>(body, v1::LeaseRequest::kLeaseFieldNumber,
                                          arguments.emplace<Lease>().id);
    case v1::Request::kLeases:
      return ReadNumber<v1::LeasesRequest>(body, v1::LeasesRequest::kAfterFieldNumber,
                                           arguments.emplace<Lease>().id);
    case v1::Request::kCommit:
    case v1::Request::kRollback:
    case v1::Request::kPing:
      return ReadAs<v1::Empty>(body, [](const Field& /*unknown*/) {});
    case v1::Request::OPERATION_NOT_SET:
      break;
  }
  return Error(Code::kInvalidArgument, "the request has no operation that this server knows");
}

Status DecodeHistory(std::string_view body, HistoryOptions& options) {
  using M = v1::HistoryRequest;
  Submessage bounds;
  Submessage after;
  Submessage until;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kKeyFieldNumber)) options.key = field.bytes;
    if (field.tag == BytesTag(M::kRangeFieldNumber)) bounds.Add(field);
    if (field.tag == BytesTag(M::kAfterFieldNumber)) after.Add(field);
    if (field.tag == BytesTag(M::kUntilFieldNumber)) until.Add(field);
    if (field.tag == BytesTag(M::kWriterFieldNumber)) options.writer = field.bytes;
    if (field.tag == NumberTag(M::kLimitFieldNumber)) options.limit = field.number;
  }));
  SentRange range;
  BATON_TRY(ReadRange(bounds.bytes(), range));
  options.range = range.keys();
  BATON_TRY(ReadWhen(after, options.after));
  return ReadWhen(until, options.until);
}

}  // namespace baton::wire
