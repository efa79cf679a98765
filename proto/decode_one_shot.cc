// One-shots, and the operations of a WritesRequest, which have the same form as their steps.

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/nesting.h"
#include "proto/decode_parts.h"

namespace baton::wire {
namespace {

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
  if (scan.wait.count() != 0) {
    return Error(Code::kInvalidArgument, "a one-shot cannot wait for keys");
  }
  return CheckReadOfOneShot(scan.at, scan.stale, scan.locking);
}

Status ReadRangeStep(Verb verb, std::string_view body, Operation& step) {
  Range range;
  BATON_TRY(ReadRangeRequest(verb, body, range));
  step.kind = verb == v1::Request::kClear ? Operation::Kind::kClear : Operation::Kind::kCount;
  step.range = std::move(range.keys);
  return CheckReadOfOneShot(range.at, false, Locking::kNone);
}

// The bodies of a message that has come in parts, which protobuf would merge.
using Parts = std::span<const std::string_view>;

// `one_shot` lies within `depth` others.
Status ReadOneShot(Parts parts, OneShot& one_shot, int depth);

Status ReadOperation(int field, std::string_view body, Operation& step, SentId& id) {
  using M = v1::Operation;
  switch (field) {
    case M::kGet:
      return ReadGetStep(body, step);
    case M::kPut:
      return ReadPut(body, step, id);
    case M::kDelete:
      return ReadDelete(body, step, id);
    case M::kAdd:
      return ReadAdd(body, step, id);
    case M::kExpire:
      return ReadExpire(body, step, id);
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

// Most steps are puts with a key, a value and nothing else, and need no search for other fields.
// This sets no other field of `step`, and for any other step it changes nothing.
[[gnu::flatten]] bool TryReadPlainPut(std::string_view body, Operation& step) {
  const auto take = [](Decoder& in, int field, std::string_view& bytes) {
    if (in.Varint() != BytesTag(field)) return false;
    bytes = in.String();
    return in.ok();
  };
  Decoder outer(body);
  std::string_view put;
  if (!take(outer, v1::Operation::kPutFieldNumber, put) || !outer.done()) return false;
  Decoder inner(put);
  std::string_view key;
  std::string_view value;
  if (!take(inner, v1::PutRequest::kKeyFieldNumber, key) ||
      !take(inner, v1::PutRequest::kValueFieldNumber, value) || !inner.done()) {
    return false;
  }
  step.kind = Operation::Kind::kPut;
  step.key = key;
  step.value = value;
  return true;
}

// One of the operations of an Apply or a WritesRequest, within `depth` nested ones.
Status ReadStep(std::string_view body, Operation& step, int depth) {
  using M = v1::Operation;
  if (TryReadPlainPut(body, step)) return {};
  Submessage operation;
  // Its parts are read one by one, as CountSteps has seen them. Joined, they could hide steps, and
  // each level would copy all that lies below it.
  std::vector<std::string_view> nested_parts;
  BATON_TRY(ReadAs<M>(body, [&](const Field& field) {
    if (!field.has_bytes() || field.field() > M::kFail) return;
    if (field.field() == M::kNested) {
      operation = {};
      return nested_parts.push_back(field.bytes);
    }
    nested_parts.clear();
    if (field.field() == M::kFail) operation = {};  // Bytes are replaced, and not merged.
    operation.Add(field);
  }));
  bool names_id = false;
  if (!nested_parts.empty()) {
    if (depth == OneShot::kDepthMax) return NestedTooDeeply();
    OneShot nested;
    BATON_TRY(ReadOneShot(nested_parts, nested, depth + 1));
    names_id = !nested.idempotency_id.empty() || nested.idempotency != IdempotencyOptions() ||
               nested.result;
    step = Operation::Nested(std::move(nested));
  } else {
    SentId id;
    BATON_TRY(ReadOperation(operation.field(), operation.bytes(), step, id));
    names_id = !id.id.empty() || !id.options.bytes().empty();
  }
  if (!names_id) return {};
  return Error(Code::kInvalidArgument,
               "an idempotency id belongs on the whole request, not on one of its operations");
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
Status ReadAll(Parts parts, int repeated, std::size_t count, Read read, std::vector<T>& all) {
  all.reserve(count);
  for (const std::string_view part : parts) {
    FieldReader fields(part);
    for (Field field; all.size() < count && fields.Next(field);) {
      if (field.tag == BytesTag(repeated)) BATON_TRY(read(field.bytes, all.emplace_back()));
    }
  }
  return {};
}

Status ReadOneShot(Parts parts, OneShot& one_shot, int depth) {
  using M = v1::ApplyRequest;
  std::size_t conditions = 0;
  std::size_t steps = 0;
  std::size_t else_steps = 0;
  SentId id;
  for (const std::string_view part : parts) {
    BATON_TRY(ReadAs<M>(part, [&](const Field& field) {
      if (field.tag == BytesTag(M::kConditionsFieldNumber)) ++conditions;
      if (field.tag == BytesTag(M::kOperationsFieldNumber)) ++steps;
      if (field.tag == BytesTag(M::kElseOperationsFieldNumber)) ++else_steps;
      if (field.tag == BytesTag(M::kResultFieldNumber)) one_shot.result = field.bytes;
      id.Note<M>(field);
    }));
  }
  BATON_TRY(id.GiveTo(one_shot));
  const auto read_step = [depth](std::string_view bytes, Operation& step) {
    return ReadStep(bytes, step, depth);
  };
  BATON_TRY(
      ReadAll(parts, M::kConditionsFieldNumber, conditions, ReadCondition, one_shot.conditions));
  BATON_TRY(ReadAll(parts, M::kOperationsFieldNumber, steps, read_step, one_shot.operations));
  return ReadAll(parts, M::kElseOperationsFieldNumber, else_steps, read_step,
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

}  // namespace

Status ReadApply(std::string_view body, OneShot& one_shot) {
  return ReadOneShot({&body, 1}, one_shot, 0);
}

bool WritesReader::Next() {
  for (Field field; fields_.Next(field);) {
    if (field.tag != BytesTag(v1::WritesRequest::kOperationsFieldNumber)) continue;
    if (std::exchange(needs_reset_, false)) {
      status_ = {};
      operation_ = {.key = std::move(operation_.key), .value = std::move(operation_.value)};
    }
    if (TryReadPlainPut(field.bytes, operation_)) return true;
    needs_reset_ = true;
    operation_.key.clear();
    operation_.value.clear();
    // No write is nested, and nobody has counted the steps of one that is.
    status_ = ReadStep(field.bytes, operation_, OneShot::kDepthMax);
    return true;
  }
  return false;
}

std::size_t CountSteps(std::string_view apply) { return CountStepsAt(apply, 0); }

}  // namespace baton::wire
