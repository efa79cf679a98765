#include "server/quota/quota_pool.h"

#include <utility>

#include "server/quota/connection_quota.h"

namespace baton::server {

std::shared_ptr<ConnectionQuota> QuotaPool::QuotaOf(const std::string& peer) {
  std::weak_ptr<ConnectionQuota>& known = quotas_[peer];
  std::shared_ptr<ConnectionQuota> quota = known.lock();
  if (quota == nullptr) known = quota = std::make_shared<ConnectionQuota>(*this, peer);
  return quota;
}

void QuotaPool::Publish() {
  for (std::size_t i = 0; i < usage_.size(); ++i) {
    if (unpublished_[i] != 0) usage_[i] += std::exchange(unpublished_[i], 0);
  }
}

}  // namespace baton::server
