#pragma once

// What can be told of a one-shot without looking at the data.

#include <absl/container/inlined_vector.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include "baton/one_shot.h"
#include "baton/status.h"
#include "txn/common/limits.h"

namespace baton {

// Checks all that does not depend on the data, and returns the bytes that it may write.
Result<std::uint64_t> CheckOneShot(const OneShot& request, const Limits& limits);

// A one-shot's conditions and operations, of both branches and at every depth.
//
// Lifetime: it points into the one-shot.
struct Steps {
  explicit Steps(const OneShot& request);

  std::size_t size() const { return conditions.size() + operations.size(); }

  // The keys that are known before it runs, with those of ranges that have only one.
  template <typename Visit>
  void ForEachKey(Visit visit) const {
    for (const Condition* const condition : conditions) {
      if (!condition->range) {
        visit(condition->key);
      } else if (condition->range->is_one_key()) {
        visit(condition->range->start);
      }
    }
    for (const Operation* const operation : operations) {
      if (operation->kind == Operation::Kind::kGet || operation->writes_key()) {
        if (!operation->suffix_from && !operation->append_version) visit(operation->key);
      } else if (operation->has_range() && operation->range.is_one_key()) {
        visit(operation->range.start);
      }
    }
  }

  absl::InlinedVector<const Condition*, 4> conditions;
  absl::InlinedVector<const Operation*, 8> operations;
  std::vector<const KeyRange*> ranges;  // Those with room for several keys.
};

// The same keys, as ranges that are sorted, disjoint and not empty.
std::vector<KeyRange> UnionOf(std::vector<KeyRange> ranges);

}  // namespace baton
