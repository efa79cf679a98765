#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "server/access/authorize.h"
#include "tests/support/assertions.h"
#include "txn/lock/retry_token.h"

namespace baton::server {
namespace {

TEST(Redaction, LeavesOnlyWhatThePrincipalMayReadOrLock) {
  const Principal principal{"app", KeySet({"own/", "seen/"}), KeySet({"own/"})};
  const std::vector<std::string> keys = {"own/1", "secret", "seen/1"};
  const Status told = Redact(
      principal, {Code::kConflict, R"("secret" changed)", {keys, RetryToken{{}, keys}.Encode()}});
  EXPECT_EQ(told.code(), Code::kConflict);
  EXPECT_EQ(told.message().find("secret"), std::string::npos);
  EXPECT_EQ(told.details().keys, (std::vector<std::string>{"own/1", "seen/1"}));
  EXPECT_EQ(Must(RetryToken::Decode(told.details().retry_token)).keys,
            std::vector<std::string>{"own/1"});
}

}  // namespace
}  // namespace baton::server
