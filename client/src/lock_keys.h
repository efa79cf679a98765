#pragma once

// The keys of a named lock. Our libraries lay them out as etcd's do, so that all can compete.
//
// A contender puts NAME/LEASE, with that lease. Contenders stand in line by the version that
// created their keys, and the first holds the lock.

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>

#include "baton/status.h"
#include "baton/types.h"

namespace baton::client {

inline Status CheckLockName(std::string_view name) {
  if (!name.empty()) return {};
  return {Code::kInvalidArgument, "the name of the lock or election is empty"};
}

// etcd's clients may choose a negative id.
inline std::string ContenderKey(const std::string& name, LeaseId lease) {
  return fmt::format("{}/{:x}", name, static_cast<std::int64_t>(lease));
}

// The keys that may go on with such a number after NAME/.
inline KeyRange ContenderRange(const std::string& name) { return {name + "/-", name + "/g"}; }

// Any other key, such as plain data under the same name, might never go.
inline bool IsContender(const std::string& name, const Item& item) {
  return item.metadata.lease != 0 && item.key == ContenderKey(name, item.metadata.lease);
}

inline bool StandsBefore(const Item& one, const Item& other) {
  return std::tie(one.metadata.created, one.key) < std::tie(other.metadata.created, other.key);
}

}  // namespace baton::client
