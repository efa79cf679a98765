#include "server/etcd/compare.h"

#include <array>
#include <cstdint>

#include "server/etcd/key_values.h"

namespace baton::server::etcd {
namespace {

Condition Comparing(const etcdserverpb::Compare& compare) {
  using M = etcdserverpb::Compare;
  static constexpr std::array kComparisons = {Comparison::kEqual, Comparison::kGreater,
                                              Comparison::kLess, Comparison::kNotEqual};
  Comparison is = kComparisons.at(compare.result());
  const auto number = [&is](Condition::Kind kind, std::int64_t operand) {
    // Versions and counts have no sign, and all lie above a negative number.
    if (operand < 0 && kind != Condition::Kind::kLease &&
        (is == Comparison::kGreater || is == Comparison::kLess)) {
      operand = 0;
      if (is == Comparison::kGreater) is = Comparison::kAtLeast;
    }
    return Condition{.kind = kind, .version = static_cast<Position>(operand), .comparison = is};
  };
  if (compare.target() == M::VERSION) return number(Condition::Kind::kWrites, compare.version());
  if (compare.target() == M::CREATE) {
    return number(Condition::Kind::kCreated, compare.create_revision());
  }
  if (compare.target() == M::MOD) return number(Condition::Kind::kVersion, compare.mod_revision());
  if (compare.target() == M::LEASE) return number(Condition::Kind::kLease, compare.lease());
  return Condition::Value({}, compare.value(), is);
}

}  // namespace

Condition ConditionOf(const etcdserverpb::Compare& compare) {
  Condition condition = Comparing(compare);
  if (compare.range_end().empty()) {
    condition.key = compare.key();
  } else {
    condition.range = RangeOf(compare);
  }
  return condition;
}

}  // namespace baton::server::etcd
