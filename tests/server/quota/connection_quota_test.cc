#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "server/quota/connection_quota.h"
#include "server/quota/quota_pool.h"

namespace baton::server {
namespace {

TEST(ConnectionQuotas, GreedyOnesInTurnLeaveSomethingForSmallOnes) {
  Usage usage{};
  QuotaPool quota_pool(usage);
  std::vector<std::shared_ptr<ConnectionQuota>> quotas;
  for (const int expected : {500, 250, 125, 4, 4}) {
    ConnectionQuota& quota =
        *quotas.emplace_back(quota_pool.QuotaOf(std::to_string(quotas.size())));
    while (quota.Allows(Resource::kCalls, 1000)) quota.Add(Resource::kCalls, 1);
    EXPECT_EQ(quota.held(Resource::kCalls), expected);
  }
  EXPECT_EQ(quota_pool.QuotaOf("0"), quotas.front());

  // Another worker sees what has been published.
  QuotaPool other(usage);
  quota_pool.Publish();
  EXPECT_TRUE(other.QuotaOf("new")->Allows(Resource::kCalls, 884));
  EXPECT_FALSE(other.QuotaOf("new")->Allows(Resource::kCalls, 883));
}

}  // namespace
}  // namespace baton::server
