#include "server/quota.h"

namespace baton::server {

std::shared_ptr<Share> Ledger::ShareOf(const std::string& peer) {
  std::weak_ptr<Share>& known = shares_[peer];
  std::shared_ptr<Share> share = known.lock();
  if (share == nullptr) known = share = std::make_shared<Share>(*this, peer);
  return share;
}

void Ledger::Publish() {
  for (std::size_t i = 0; i < usage_.size(); ++i) {
    if (unpublished_[i] != 0) usage_[i] += std::exchange(unpublished_[i], 0);
  }
}

}  // namespace baton::server
