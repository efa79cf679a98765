#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>

#include "base/units.h"
#include "server/quota/resource.h"

namespace baton::server {

class ConnectionQuota;

// The quotas of the connections that one worker serves. The pool adds what they use to the server's
// Usage only once it has changed by a threshold, so that most requests write no shared cache line.
//
// Threads:  its worker's.
// Lifetime: outlives its quotas.
class QuotaPool {
 public:
  explicit QuotaPool(Usage& usage) : usage_(usage) {}

  // The same for all of a connection's calls. gRPC brings those to one worker, nearly always.
  std::shared_ptr<ConnectionQuota> QuotaOf(const std::string& peer);

  // Exact for this worker, and behind by at most a threshold for each other worker.
  std::int64_t total(Resource resource) const {
    return usage_.of(resource).load(std::memory_order_relaxed) + unpublished_.of(resource);
  }

  // Adds all changes to Usage now, however small.
  void Publish();

 private:
  friend ConnectionQuota;
  static constexpr std::int64_t kPublishBytes = 256 * kKiB;
  static constexpr PerResource<std::int64_t> kPublishThresholds{
      {16, 16, 16, kPublishBytes, kPublishBytes, kPublishBytes, kPublishBytes, kPublishBytes}};

  Usage& usage_;
  PerResource<std::int64_t> unpublished_{};
  std::unordered_map<std::string, std::weak_ptr<ConnectionQuota>> quotas_;
};

}  // namespace baton::server
