#include "txn/commit/condition.h"

#include <compare>
#include <cstdint>

#include "base/error.h"
#include "txn/commit/write.h"

namespace baton {
namespace {

bool Satisfies(std::strong_ordering order, Comparison comparison) {
  switch (comparison) {
    case Comparison::kEqual:
      return std::is_eq(order);
    case Comparison::kNotEqual:
      return std::is_neq(order);
    case Comparison::kLess:
      return std::is_lt(order);
    case Comparison::kAtMost:
      return std::is_lteq(order);
    case Comparison::kGreater:
      return std::is_gt(order);
    case Comparison::kAtLeast:
      break;
  }
  return std::is_gteq(order);
}

}  // namespace

Result<bool> Holds(const Condition& condition, std::string_view key,
                   const std::optional<EntryView>& entry) {
  const EntryView held = entry.value_or(EntryView{{}, 0});
  const auto compare = [&condition](std::uint64_t number) {
    return Satisfies(number <=> condition.version, condition.comparison);
  };
  switch (condition.kind) {
    case Condition::Kind::kExists:
      return entry.has_value();
    case Condition::Kind::kAbsent:
      return !entry.has_value();
    case Condition::Kind::kVersion:
      return compare(held.version);
    case Condition::Kind::kCreated:
      return compare(held.metadata.created);
    case Condition::Kind::kWrites:
      return compare(held.metadata.writes);
    case Condition::Kind::kLease:  // With a sign, since etcd's clients may choose negative ids.
      return Satisfies(static_cast<std::int64_t>(held.metadata.lease) <=>
                           static_cast<std::int64_t>(condition.version),
                       condition.comparison);
    case Condition::Kind::kValue:
      return entry && Satisfies(held.value <=> condition.value, condition.comparison);
    case Condition::Kind::kCounter:
      break;
  }
  const Result<std::int64_t> counter = CounterOf(key, entry);
  BATON_TRY(counter);
  return condition.bounds.Allow(*counter);
}

}  // namespace baton
