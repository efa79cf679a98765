// Each message is read whole and only then checked, because a field may come twice, and protobuf
// keeps the last.

#include <optional>
#include <utility>
#include <vector>

#include "base/error.h"
#include "proto/convert.h"
#include "proto/request.h"

namespace baton::wire {
namespace {

using std::chrono::milliseconds;

// ForEachField, for a message of type M.
template <typename M, typename Visit>
Status ReadAs(std::string_view body, Visit visit) {
  return ForEachField(body, visit) ? Status() : NotA(M::descriptor()->full_name());
}

Status SetDuration(milliseconds& duration, std::uint64_t count) {
  if (count == 0) return {};
  const Result<milliseconds> checked = DurationFromWire(count);
  if (checked.ok()) duration = *checked;
  return checked.status();
}

// Protobuf cuts an enum's number to 32 bits.
template <typename Enum>
Status SetEnum(Enum& target, std::uint64_t number, int highest, std::string_view name) {
  const auto value = static_cast<std::int32_t>(number);
  if (value < 0 || value > highest) {
    return Error(Code::kInvalidArgument, "unknown {} {}", name, value);
  }
  target = static_cast<Enum>(value);
  return {};
}

Status SetLocking(Locking& locking, std::uint64_t number) {
  return SetEnum(locking, number, v1::Locking_MAX, "locking mode");
}

Status ReadWhen(const Submessage& body, std::optional<When>& when) {
  using M = v1::When;
  if (body.field() == 0) return {};
  Field point;
  BATON_TRY(ReadAs<M>(body.bytes(), [&](const Field& field) {
    if (field.tag == NumberTag(field.field()) && field.field() <= M::kAgoMs) point = field;
  }));
  switch (point.field()) {
    case M::kVersion:
      when = When::Version(point.number);
      return {};
    case M::kTimeMs:
      when = When::Time(point.int64());
      return {};
    case M::kAgoMs:
      return SetDuration(when.emplace(When::Ago({})).ago, point.number);
    default:
      return Error(Code::kInvalidArgument, "a point in the past needs a version or a time");
  }
}

Status ReadGet(std::string_view body, Get& get) {
  using M = v1::GetRequest;
  std::uint64_t locking = 0;
  Submessage at;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kKeyFieldNumber)) get.key = field.bytes;
    if (field.tag == NumberTag(M::kLockingFieldNumber)) locking = field.number;
    if (field.tag == NumberTag(M::kStaleFieldNumber)) get.stale = field.number != 0;
    if (field.tag == BytesTag(M::kAtFieldNumber)) at.Add(field);
  }));
  BATON_TRY(ReadWhen(at, get.at));
  return SetLocking(get.locking, locking);
}

Status ReadPut(std::string_view body, Operation& put, std::string& idempotency_id) {
  using M = v1::PutRequest;
  put.kind = Operation::Kind::kPut;
  std::uint64_t ttl = 0;
  std::uint64_t delay = 0;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kKeyFieldNumber)) put.key = field.bytes;
    if (field.tag == BytesTag(M::kValueFieldNumber)) put.value = field.bytes;
    if (field.tag == NumberTag(M::kIfAbsentFieldNumber)) put.if_absent = field.number != 0;
    if (field.tag == NumberTag(M::kIfVersionFieldNumber)) put.if_version = field.number;
    if (field.tag == BytesTag(M::kIdempotencyIdFieldNumber)) idempotency_id = field.bytes;
    if (field.tag == NumberTag(M::kSuffixFromFieldNumber)) put.suffix_from = field.number;
    if (field.tag == NumberTag(M::kTtlMsFieldNumber)) ttl = field.number;
    if (field.tag == NumberTag(M::kExpiresAtMsFieldNumber)) put.expires_at = field.int64();
    if (field.tag == NumberTag(M::kLeaseFieldNumber)) put.lease = field.number;
    if (field.tag == NumberTag(M::kDelayMsFieldNumber)) delay = field.number;
    if (field.tag == NumberTag(M::kKeepValueFieldNumber)) put.keep_value = field.number != 0;
    if (field.tag == NumberTag(M::kKeepLifetimeFieldNumber)) put.keep_lifetime = field.number != 0;
  }));
  BATON_TRY(SetDuration(put.delay, delay));
  return SetDuration(put.ttl, ttl);
}

Status ReadDelete(std::string_view body, Operation& deletion, std::string& idempotency_id) {
  using M = v1::DeleteRequest;
  deletion.kind = Operation::Kind::kDelete;
  return ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kKeyFieldNumber)) deletion.key = field.bytes;
    if (field.tag == NumberTag(M::kIfVersionFieldNumber)) deletion.if_version = field.number;
    if (field.tag == BytesTag(M::kIdempotencyIdFieldNumber)) idempotency_id = field.bytes;
  });
}

Status ReadAdd(std::string_view body, Operation& add, std::string& idempotency_id) {
  using M = v1::AddRequest;
  add.kind = Operation::Kind::kAdd;
  std::uint64_t ttl = 0;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kKeyFieldNumber)) add.key = field.bytes;
    if (field.tag == NumberTag(M::kDeltaFieldNumber)) add.delta = field.sint64();
    if (field.tag == NumberTag(M::kMinFieldNumber)) add.bounds.min = field.sint64();
    if (field.tag == NumberTag(M::kMaxFieldNumber)) add.bounds.max = field.sint64();
    if (field.tag == BytesTag(M::kIdempotencyIdFieldNumber)) idempotency_id = field.bytes;
    if (field.tag == NumberTag(M::kTtlMsFieldNumber)) ttl = field.number;
  }));
  return SetDuration(add.ttl, ttl);
}

Status ReadExpire(std::string_view body, Operation& expiry, std::string& idempotency_id) {
  using M = v1::ExpireRequest;
  expiry.kind = Operation::Kind::kExpire;
  std::uint64_t ttl = 0;
  bool never = false;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kKeyFieldNumber)) expiry.key = field.bytes;
    if (field.tag == NumberTag(M::kTtlMsFieldNumber)) ttl = field.number;
    if (field.tag == NumberTag(M::kNeverFieldNumber)) never = field.number != 0;
    if (field.tag == NumberTag(M::kIfVersionFieldNumber)) expiry.if_version = field.number;
    if (field.tag == BytesTag(M::kIdempotencyIdFieldNumber)) idempotency_id = field.bytes;
  }));
  if (never == (ttl != 0)) {
    return Error(Code::kInvalidArgument, "expire needs either a lifetime above 0, or never");
  }
  return SetDuration(expiry.ttl, ttl);
}

// A Range as it was sent, in which a bound may be set and yet empty.
struct SentRange {
  KeyRange keys() const {
    const KeyRange bounds{std::string(start), std::string(end.value_or(""))};
    return prefix ? bounds.Intersect(KeyRange::Prefix(*prefix)) : bounds;
  }

  std::string_view start;
  std::optional<std::string_view> end;
  std::optional<std::string_view> prefix;
};

Status ReadRange(std::string_view body, SentRange& range) {
  using M = v1::Range;
  return ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kStartFieldNumber)) range.start = field.bytes;
    if (field.tag == BytesTag(M::kEndFieldNumber)) range.end = field.bytes;
    if (field.tag == BytesTag(M::kPrefixFieldNumber)) range.prefix = field.bytes;
  });
}

// An empty bound is what an unset variable gives, so it must not widen a deletion.
Status CheckClear(const SentRange& range, bool all) {
  const bool bounded = range.keys() != KeyRange();
  if (all) {
    if (!bounded) return {};
    return Error(Code::kInvalidArgument, "a clear takes either bounds or `all`, and not both");
  }
  if (!bounded) {
    return Error(Code::kInvalidArgument,
                 "the clear has no bound; to delete every key, set `all` in the request");
  }
  if (range.end != "" && range.prefix != "") return {};
  return Error(Code::kInvalidArgument, "the clear's `{}` is empty; for no bound, leave it unset",
               range.end == "" ? "end" : "prefix");
}

Status ReadRangeRequest(Verb verb, std::string_view body, Range& request) {
  using M = v1::RangeRequest;
  Submessage bounds;
  Submessage at;
  bool all = false;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kRangeFieldNumber)) bounds.Add(field);
    if (field.tag == NumberTag(M::kAllFieldNumber)) all = field.number != 0;
    if (field.tag == BytesTag(M::kAtFieldNumber)) at.Add(field);
  }));
  SentRange range;
  BATON_TRY(ReadRange(bounds.bytes(), range));
  request.keys = range.keys();
  BATON_TRY(ReadWhen(at, request.at));
  if (verb != v1::Request::kClear) return {};
  if (request.at) return Error(Code::kInvalidArgument, "the past cannot be cleared");
  return CheckClear(range, all);
}

Status ReadScan(std::string_view body, ScanOptions& options) {
  using M = v1::ScanRequest;
  Submessage bounds;
  std::uint64_t locking = 0;
  std::uint64_t wait = 0;
  Submessage at;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kRangeFieldNumber)) bounds.Add(field);
    if (field.tag == NumberTag(M::kLimitFieldNumber)) options.limit = field.number;
    if (field.tag == NumberTag(M::kReverseFieldNumber)) options.reverse = field.number != 0;
    if (field.tag == NumberTag(M::kKeysOnlyFieldNumber)) options.keys_only = field.number != 0;
    if (field.tag == NumberTag(M::kContinuesFieldNumber)) options.continues = field.number != 0;
    if (field.tag == NumberTag(M::kLockingFieldNumber)) locking = field.number;
    if (field.tag == NumberTag(M::kWaitMsFieldNumber)) wait = field.number;
    if (field.tag == NumberTag(M::kStaleFieldNumber)) options.stale = field.number != 0;
    if (field.tag == BytesTag(M::kAtFieldNumber)) at.Add(field);
  }));
  BATON_TRY(ReadWhen(at, options.at));
  SentRange range;
  BATON_TRY(ReadRange(bounds.bytes(), range));
  options.range = range.keys();
  BATON_TRY(SetLocking(options.locking, locking));
  return SetDuration(options.wait, wait);
}

Status CheckReadOfOneShot(const std::optional<When>& at, bool stale, Locking locking) {
  if (at) return Error(Code::kInvalidArgument, "a one-shot cannot read the past");
  if (stale) return Error(Code::kInvalidArgument, "a one-shot cannot be stale");
  if (locking == Locking::kNone) return {};
  return Error(Code::kInvalidArgument, "a locking read needs a transaction");
}

Status ReadGetStep(std::string_view body, Operation& step) {
  Get get;
  BATON_TRY(ReadGet(body, get));
  step.key = std::move(get.key);
  return CheckReadOfOneShot(get.at, get.stale, get.locking);
}

Status ReadScanStep(std::string_view body, Operation& step) {
  ScanOptions scan;
  BATON_TRY(ReadScan(body, scan));
  step = Operation::Scan(std::move(scan.range), scan.limit);
  step.reverse = scan.reverse;
  step.keys_only = scan.keys_only;
  if (scan.wait.count() != 0)
    return Error(Code::kInvalidArgument, "a one-shot cannot wait for keys");
  return CheckReadOfOneShot(scan.at, scan.stale, scan.locking);
}

Status ReadRangeStep(Verb verb, std::string_view body, Operation& step) {
  Range range;
  BATON_TRY(ReadRangeRequest(verb, body, range));
  step.kind = verb == v1::Request::kClear ? Operation::Kind::kClear : Operation::Kind::kCount;
  step.range = std::move(range.keys);
  return CheckReadOfOneShot(range.at, false, Locking::kNone);
}

// Adds to what `one_shot` has, as protobuf does with a message that comes in parts.
Status ReadApply(std::string_view body, OneShot& one_shot, int depth);

Status ReadNested(std::string_view body, OneShot& nested, int depth) {
  if (depth <= OneShot::kDepthMax) return ReadApply(body, nested, depth);
  return Error(Code::kTooLarge, "a one-shot exceeds the limit of {} levels of nesting",
               OneShot::kDepthMax);
}

Status ReadOperation(int field, std::string_view body, Operation& step,
                     std::string& idempotency_id) {
  using M = v1::Operation;
  switch (field) {
    case M::kGet:
      return ReadGetStep(body, step);
    case M::kPut:
      return ReadPut(body, step, idempotency_id);
    case M::kDelete:
      return ReadDelete(body, step, idempotency_id);
    case M::kAdd:
      return ReadAdd(body, step, idempotency_id);
    case M::kExpire:
      return ReadExpire(body, step, idempotency_id);
    case M::kScan:
      return ReadScanStep(body, step);
    case M::kCount:
      return ReadRangeStep(v1::Request::kCount, body, step);
    case M::kClear:
      return ReadRangeStep(v1::Request::kClear, body, step);
    case M::kFail:
      step = Operation::Fail(std::string(body));
      return {};
    default:
      return Error(Code::kInvalidArgument, "an operation is of no kind that this server knows");
  }
}

// One of the operations of an Apply or a WritesRequest, within `depth` nested ones.
Status ReadStep(std::string_view body, Operation& step, int depth) {
  using M = v1::Operation;
  Submessage operation;
  // Its parts are read one by one, as CountSteps has seen them. Joined, they could hide steps, and
  // each level would copy all that lies below it.
  std::optional<OneShot> nested;
  Status nested_status;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (!field.has_bytes() || field.field() > M::kFail) return;
    if (field.field() == M::kNested) {
      operation = {};
      if (!nested) nested.emplace();
      if (nested_status.ok()) nested_status = ReadNested(field.bytes, *nested, depth + 1);
      return;
    }
    nested.reset();
    nested_status = {};
    if (field.field() == M::kFail) operation = {};  // Bytes are replaced, and not merged.
    operation.Add(field);
  }));
  BATON_TRY(nested_status);
  std::string idempotency_id;
  if (nested) {
    idempotency_id = nested->idempotency_id;
    step = Operation::Nested(*std::move(nested));
  } else {
    BATON_TRY(ReadOperation(operation.field(), operation.bytes(), step, idempotency_id));
  }
  if (idempotency_id.empty()) return {};
  return Error(Code::kInvalidArgument,
               "an idempotency id belongs on the whole request, not on one of its operations");
}

Status ReadWrites(std::string_view body, Writes& writes) {
  using M = v1::WritesRequest;
  std::size_t count = 0;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kOperationsFieldNumber)) ++count;
  }));
  if (count > kWritesMax) {
    return Error(Code::kTooLarge, "a request of {} writes exceeds the limit of {}; send several",
                 count, kWritesMax);
  }
  writes.encoded = body;
  return {};
}

Status ReadBounds(std::string_view body, Bounds& bounds) {
  using M = v1::Bounds;
  return ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == NumberTag(M::kMinFieldNumber)) bounds.min = field.sint64();
    if (field.tag == NumberTag(M::kMaxFieldNumber)) bounds.max = field.sint64();
  });
}

Status ReadCondition(std::string_view body, Condition& condition) {
  using M = v1::Condition;
  Field test;
  Submessage counter;
  Submessage bounds;
  std::uint64_t comparison = 0;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kKeyFieldNumber)) condition.key = field.bytes;
    if (field.tag == NumberTag(M::kComparisonFieldNumber)) comparison = field.number;
    if (field.tag == BytesTag(M::kRangeFieldNumber)) bounds.Add(field);
    if (field.tag == NumberTag(M::kExists) || field.tag == NumberTag(M::kVersion) ||
        field.tag == BytesTag(M::kValue) || field.tag == BytesTag(M::kCounter) ||
        field.tag == NumberTag(M::kCreated) || field.tag == NumberTag(M::kWrites) ||
        field.tag == NumberTag(M::kLease)) {
      test = field;
      counter.Add(field);
    }
  }));
  BATON_TRY(SetEnum(condition.comparison, comparison, v1::Comparison_MAX, "comparison"));
  if (bounds.field() != 0) {
    SentRange range;
    BATON_TRY(ReadRange(bounds.bytes(), range));
    condition.range = range.keys();
  }
  const auto compare = [&](Condition::Kind kind) {
    condition.kind = kind;
    condition.version = test.number;
    condition.value = test.bytes;
    return Status();
  };
  switch (test.field()) {
    case M::kExists:
      condition.kind = test.number != 0 ? Condition::Kind::kExists : Condition::Kind::kAbsent;
      return {};
    case M::kCounter:
      condition.kind = Condition::Kind::kCounter;
      return ReadBounds(counter.bytes(), condition.bounds);
    case M::kVersion:
      return compare(Condition::Kind::kVersion);
    case M::kValue:
      return compare(Condition::Kind::kValue);
    case M::kCreated:
      return compare(Condition::Kind::kCreated);
    case M::kWrites:
      return compare(Condition::Kind::kWrites);
    case M::kLease:
      return compare(Condition::Kind::kLease);
    default:
      return Error(Code::kInvalidArgument, "a condition has no test that this server knows");
  }
}

template <typename T, typename Read>
Status ReadAll(std::string_view message, int repeated, std::size_t count, Read read,
               std::vector<T>& all) {
  if (all.empty()) all.reserve(count);
  const std::size_t total = all.size() + count;
  for (FieldReader fields(message); all.size() < total;) {
    const Field field = *fields.Next();
    if (field.tag == BytesTag(repeated)) BATON_TRY(read(field.bytes, all.emplace_back()));
  }
  return {};
}

Status ReadApply(std::string_view body, OneShot& one_shot, int depth) {
  using M = v1::ApplyRequest;
  std::size_t conditions = 0;
  std::size_t steps = 0;
  std::size_t else_steps = 0;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kConditionsFieldNumber)) ++conditions;
    if (field.tag == BytesTag(M::kOperationsFieldNumber)) ++steps;
    if (field.tag == BytesTag(M::kElseOperationsFieldNumber)) ++else_steps;
    if (field.tag == BytesTag(M::kIdempotencyIdFieldNumber)) one_shot.idempotency_id = field.bytes;
  }));
  const auto read_step = [depth](std::string_view bytes, Operation& step) {
    return ReadStep(bytes, step, depth);
  };
  BATON_TRY(
      ReadAll(body, M::kConditionsFieldNumber, conditions, ReadCondition, one_shot.conditions));
  BATON_TRY(ReadAll(body, M::kOperationsFieldNumber, steps, read_step, one_shot.operations));
  return ReadAll(body, M::kElseOperationsFieldNumber, else_steps, read_step,
                 one_shot.else_operations);
}

std::size_t CountStepsAt(std::string_view apply, int depth) {
  using M = v1::ApplyRequest;
  std::size_t steps = 0;
  const auto count_nested = [&](const Field& field) {
    if (field.tag != BytesTag(v1::Operation::kNested) || depth == OneShot::kDepthMax) return;
    steps += CountStepsAt(field.bytes, depth + 1);
  };
  (void)ForEachField(apply, [&](const Field& field) {
    const bool is_operation = field.tag == BytesTag(M::kOperationsFieldNumber) ||
                              field.tag == BytesTag(M::kElseOperationsFieldNumber);
    if (is_operation || field.tag == BytesTag(M::kConditionsFieldNumber)) ++steps;
    if (is_operation) (void)ForEachField(field.bytes, count_nested);
  });
  return steps;
}

Status ReadBegin(std::string_view body, TransactionOptions& options) {
  using M = v1::BeginRequest;
  if (CountFields(body, M::kLockKeysFieldNumber) > kLockKeysMax) {
    return Error(Code::kTooLarge, "a begin exceeds the limit of {} keys to lock", kLockKeysMax);
  }
  std::uint64_t isolation = 0;
  std::uint64_t lock_timeout = 0;
  std::uint64_t idle_timeout = 0;
  Submessage at;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == NumberTag(M::kIsolationFieldNumber)) isolation = field.number;
    if (field.tag == NumberTag(M::kReadOnlyFieldNumber)) options.read_only = field.number != 0;
    if (field.tag == NumberTag(M::kDeferrableFieldNumber)) options.deferrable = field.number != 0;
    if (field.tag == BytesTag(M::kLockKeysFieldNumber)) options.lock_keys.emplace_back(field.bytes);
    if (field.tag == BytesTag(M::kRetryTokenFieldNumber)) options.retry_token = field.bytes;
    if (field.tag == BytesTag(M::kIdempotencyIdFieldNumber)) options.idempotency_id = field.bytes;
    if (field.tag == NumberTag(M::kLockTimeoutMsFieldNumber)) lock_timeout = field.number;
    if (field.tag == NumberTag(M::kIdleTimeoutMsFieldNumber)) idle_timeout = field.number;
    if (field.tag == NumberTag(M::kStrictFieldNumber)) options.strict = field.number != 0;
    if (field.tag == NumberTag(M::kStaleFieldNumber)) options.stale = field.number != 0;
    if (field.tag == BytesTag(M::kAtFieldNumber)) at.Add(field);
  }));
  BATON_TRY(ReadWhen(at, options.at));
  BATON_TRY(SetEnum(options.isolation, isolation, v1::Isolation_MAX, "isolation level"));
  BATON_TRY(SetDuration(options.lock_timeout, lock_timeout));
  return SetDuration(options.idle_timeout, idle_timeout);
}

Status ReadSavepoint(std::string_view body, Savepoint& savepoint) {
  using M = v1::SavepointRequest;
  return ReadAs<M>(body, [&](const Field& field) {
    if (field.tag == BytesTag(M::kNameFieldNumber)) savepoint.name = field.bytes;
  });
}

// For a message with a single field.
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
  return kRead(body, write.operation, write.idempotency_id);
}

}  // namespace

bool WritesReader::Next() {
  while (const std::optional<Field> field = fields_.Next()) {
    if (field->tag != BytesTag(v1::WritesRequest::kOperationsFieldNumber)) continue;
    operation_ = {.key = std::move(operation_.key), .value = std::move(operation_.value)};
    operation_.key.clear();
    operation_.value.clear();
    // No write is nested, and nobody has counted the steps of one that is.
    status_ = ReadStep(field->bytes, operation_, OneShot::kDepthMax);
    return true;
  }
  return false;
}

bool DecodeEnvelope(std::string_view request, Envelope& envelope, Submessage& body) {
  using M = v1::Request;
  const bool whole = ForEachField(request, [&](const Field& field) {
    if (field.tag == NumberTag(M::kIdFieldNumber)) envelope.id = field.number;
    if (field.tag == NumberTag(M::kTransactionFieldNumber)) envelope.transaction = field.number;
    if (field.tag == NumberTag(M::kTimeoutMsFieldNumber)) envelope.timeout_ms = field.number;
    if (field.has_bytes() && field.field() >= M::kGet && field.field() <= M::kLeases &&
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
      return ReadWrites(body, arguments.emplace<Writes>());
    case v1::Request::kScan:
      return ReadScan(body, arguments.emplace<ScanOptions>());
    case v1::Request::kCount:
    case v1::Request::kClear:
      return ReadRangeRequest(verb, body, arguments.emplace<Range>());
    case v1::Request::kBegin:
      return ReadBegin(body, arguments.emplace<TransactionOptions>());
    case v1::Request::kApply:
      return ReadApply(body, arguments.emplace<OneShot>(), 0);
    case v1::Request::kSavepoint:
    case v1::Request::kRollbackTo:
      return ReadSavepoint(body, arguments.emplace<Savepoint>());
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

std::size_t CountSteps(std::string_view apply) { return CountStepsAt(apply, 0); }

}  // namespace baton::wire
