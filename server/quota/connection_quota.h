#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <utility>

#include "server/quota/quota_pool.h"
#include "server/quota/resource.h"
#include "txn/common/caller.h"

namespace baton::server {

// How much of each resource one connection holds, and whether it may take more.
//
// One rule serves for every resource: a connection may take more only while it holds less than is
// still free. With a limit of 1000 calls, a greedy connection gets 500, and two that grow together
// get 333 each. So a lone client is not held to a small fixed part, and nobody has to say how many
// clients there will be. Network switches share their buffers this way (Choudhury and Hahne's
// dynamic thresholds).
//
// Unlike packets, transactions need not drain, so greedy connections in turn could take 500, 250,
// 125 and so on until nothing was left. The last eighth of a limit is therefore kept for
// connections that hold no more than kGuaranteedCount or kGuaranteedBytes.
//
// Threads:  its pool's.
// Lifetime: shared by the connection's calls, and destroyed with the last of them.
class ConnectionQuota {
 public:
  static constexpr std::int64_t kGuaranteedCount = 4;
  static constexpr std::int64_t kGuaranteedBytes = ReplyMemory::kGuaranteedBytes;

  ConnectionQuota(QuotaPool& quota_pool, std::string peer)
      : quota_pool_(quota_pool), peer_(std::move(peer)) {
    replies.of_all = &quota_pool.usage_.of(Resource::kReplyBytes);
  }
  ~ConnectionQuota() { quota_pool_.quotas_.erase(peer_); }
  ConnectionQuota(const ConnectionQuota&) = delete;
  ConnectionQuota& operator=(const ConnectionQuota&) = delete;

  const std::string& peer() const { return peer_; }
  std::int64_t held(Resource resource) const { return held_.of(resource); }

  // Whether the connection may take `more` of a resource whose server-wide limit is `limit`.
  bool Allows(Resource resource, std::uint64_t limit, std::int64_t more = 1) const {
    const std::int64_t free = static_cast<std::int64_t>(limit) - quota_pool_.total(resource);
    const std::int64_t wanted = held(resource) + more;
    // A reply's size is not known until it is made, so bytes can be overdrawn. Small amounts are
    // allowed even then, and the limit on connections bounds them.
    const bool in_bytes = resource >= Resource::kTransactionBytes;
    if (wanted <= (in_bytes ? kGuaranteedBytes : kGuaranteedCount)) return in_bytes || more <= free;
    return wanted <= free && more <= free - static_cast<std::int64_t>(limit / 8);
  }

  // Negative to give back.
  void Add(Resource resource, std::int64_t amount) {
    held_.of(resource) += amount;
    if (resource == Resource::kReplyBytes) {
      replies.unsent.store(held(resource), std::memory_order_relaxed);
    }
    const std::int64_t unpublished = quota_pool_.unpublished_.of(resource) += amount;
    if (std::abs(unpublished) >= QuotaPool::kPublishThresholds.of(resource)) quota_pool_.Publish();
  }

  ReplyMemory replies;
  // The latest tick at which one of its calls waited for room that the others hold.
  std::uint64_t starved_at_tick = 0;

 private:
  QuotaPool& quota_pool_;
  const std::string peer_;
  PerResource<std::int64_t> held_{};
};

}  // namespace baton::server
