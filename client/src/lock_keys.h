#pragma once

// The keys of a named lock. Every client library lays them out alike, so that all can compete.
//
// A contender puts NAME/LEASE, with that lease. Contenders stand in line by the version that
// created their keys, and the first holds the lock.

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

inline std::string ContenderKey(const std::string& name, LeaseId lease) {
  return name + '/' + std::to_string(lease);
}

// The keys that go on with a digit after NAME/.
inline KeyRange ContenderRange(const std::string& name) { return {name + "/0", name + "/:"}; }

// Any other key, such as plain data under the same name, might never go.
inline bool IsContender(const std::string& name, const Item& item) {
  return item.metadata.lease != 0 && item.key == ContenderKey(name, item.metadata.lease);
}

inline bool StandsBefore(const Item& one, const Item& other) {
  return std::tie(one.metadata.created, one.key) < std::tie(other.metadata.created, other.key);
}

}  // namespace baton::client
