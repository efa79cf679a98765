#include "txn/commit/one_shot_steps.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/nesting.h"

namespace baton {
namespace {

struct Size {
  std::uint64_t steps = 0;
  std::uint64_t bytes = 0;
};

Status CheckTest(const Condition& condition, const Limits& limits) {
  using enum Condition::Kind;
  const bool compares =
      condition.kind != kExists && condition.kind != kAbsent && condition.kind != kCounter;
  if (!compares && condition.comparison != Comparison::kEqual) {
    return Error(Code::kInvalidArgument, "a test of existence or of a counter takes no comparison");
  }
  if (condition.range && !condition.key.empty()) {
    return Error(Code::kInvalidArgument, "a condition is on a key or on a range, and not on both");
  }
  BATON_TRY(condition.range ? limits.CheckRange(*condition.range) : limits.CheckKey(condition.key));
  return limits.CheckValue(condition.value);
}

Status CheckSuffix(const std::vector<Operation>& operations, std::size_t i) {
  const std::size_t source = *operations[i].suffix_from;
  if (source < i && operations[source].kind == Operation::Kind::kAdd) return {};
  return Error(Code::kInvalidArgument,
               "operation {} takes its suffix from operation {}, which is not an earlier add", i,
               source);
}

Status CheckLevel(const OneShot& request, const Limits& limits, int depth, Size& size) {
  if (depth > OneShot::kDepthMax) return NestedTooDeeply();
  for (const Condition& condition : request.conditions) BATON_TRY(CheckTest(condition, limits));
  size.steps += request.conditions.size();
  for (const auto* operations : {&request.operations, &request.else_operations}) {
    size.steps += operations->size();
    for (std::size_t i = 0; const Operation& operation : *operations) {
      size.bytes += operation.key.size() + operation.value.size();
      if (operation.kind == Operation::Kind::kNested) {
        BATON_TRY(CheckLevel(*operation.nested, limits, depth + 1, size));
      } else if (operation.kind != Operation::Kind::kFail) {
        BATON_TRY(limits.CheckOperation(operation));
      }
      if (operation.suffix_from) BATON_TRY(CheckSuffix(*operations, i));
      ++i;
    }
  }
  return {};
}

void AddSteps(const OneShot& request, Steps& steps) {
  const auto add_range = [&steps](const KeyRange& range) {
    if (!range.empty() && !range.is_one_key()) steps.ranges.push_back(&range);
  };
  for (const Condition& condition : request.conditions) {
    steps.conditions.push_back(&condition);
    if (condition.range) add_range(*condition.range);
  }
  for (const auto* operations : {&request.operations, &request.else_operations}) {
    for (const Operation& operation : *operations) {
      steps.operations.push_back(&operation);
      if (operation.has_range()) add_range(operation.range);
      if (operation.kind == Operation::Kind::kNested) AddSteps(*operation.nested, steps);
    }
  }
}

}  // namespace

Result<std::uint64_t> CheckOneShot(const OneShot& request, const Limits& limits) {
  BATON_TRY(limits.CheckIdempotency(request.idempotency_id, request.idempotency));
  if (request.result) {
    BATON_TRY(limits.CheckResult(!request.idempotency_id.empty(), *request.result));
  }
  Size size;
  BATON_TRY(CheckLevel(request, limits, 0, size));
  BATON_TRY(limits.CheckWrites(size.steps, size.bytes));
  return size.bytes;
}

Steps::Steps(const OneShot& request) { AddSteps(request, *this); }

std::vector<KeyRange> UnionOf(std::vector<KeyRange> ranges) {
  std::erase_if(ranges, [](const KeyRange& range) { return range.empty(); });
  std::ranges::sort(ranges, {}, &KeyRange::start);
  std::vector<KeyRange> merged;
  for (KeyRange& next : ranges) {
    if (merged.empty() || !merged.back().EndsAfter(next.start)) {
      merged.push_back(std::move(next));
    } else if (!merged.back().end.empty() && next.EndsAfter(merged.back().end)) {
      merged.back().end = std::move(next.end);
    }
  }
  return merged;
}

}  // namespace baton
