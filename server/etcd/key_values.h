#pragma once

// Between etcd's ranges and keys, and Baton's.

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "baton/types.h"
#include "etcd/kv.pb.h"

namespace baton::server::etcd {

// As a `range_end` it sets no bound, and as a `key` it is the first that there can be.
inline constexpr std::string_view kZeroByte("\0", 1);

// For any message with a `key` and a `range_end`.
template <typename Message>
KeyRange RangeOf(const Message& message) {
  if (message.range_end().empty()) return KeyRange::Only(message.key());
  return {message.key(), message.range_end() == kZeroByte ? "" : message.range_end()};
}

inline void Fill(mvccpb::KeyValue& out, std::string key, std::string value, Position version,
                 const Metadata& metadata) {
  out.set_key(std::move(key));
  if (!value.empty()) out.set_value(std::move(value));
  out.set_mod_revision(static_cast<std::int64_t>(version));
  out.set_create_revision(static_cast<std::int64_t>(metadata.created));
  out.set_version(static_cast<std::int64_t>(metadata.writes));
  out.set_lease(static_cast<std::int64_t>(metadata.lease));
}

inline void Fill(mvccpb::KeyValue& out, Item&& item) {
  Fill(out, std::move(item.key), std::move(item.value), item.version, item.metadata);
}

}  // namespace baton::server::etcd
