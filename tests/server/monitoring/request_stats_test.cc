#include <gtest/gtest.h>

#include "baton/v1/baton.pb.h"
#include "server/monitoring/request_stats.h"

namespace baton::server {
namespace {

TEST(RequestCounts, HaveAPlaceForEveryOperationAndCode) {
  const auto& operations = *v1::Request::descriptor()->FindOneofByName("operation");
  for (int i = 0; i < operations.field_count(); ++i) {
    EXPECT_LT(operations.field(i)->number(), RequestStats::kOperations);
  }
  EXPECT_EQ(v1::ErrorCode_ARRAYSIZE, RequestStats::kCodes);
}

}  // namespace
}  // namespace baton::server
