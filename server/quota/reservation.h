#pragma once

#include <cstdint>

#include "server/quota/connection_quota.h"
#include "server/quota/resource.h"

namespace baton::server {

// An amount that is charged to a connection's quota for as long as this object lives. It never
// refuses: ask ConnectionQuota::Allows first.
//
// Threads:  its quota's.
// Lifetime: the quota outlives it.
class Reservation {
 public:
  Reservation(ConnectionQuota& quota, Resource resource, std::uint64_t amount = 0)
      : quota_(quota), resource_(resource) {
    Set(amount);
  }
  ~Reservation() { Set(0); }
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  std::uint64_t amount() const { return amount_; }

  void Set(std::uint64_t amount) {
    quota_.Add(resource_, static_cast<std::int64_t>(amount - amount_));
    amount_ = amount;
  }

 private:
  ConnectionQuota& quota_;
  const Resource resource_;
  std::uint64_t amount_ = 0;
};

}  // namespace baton::server
