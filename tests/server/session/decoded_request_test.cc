#include <gtest/gtest.h>

#include <string>
#include <variant>

#include "proto/convert.h"
#include "server/session/decoded_request.h"
#include "tests/support/assertions.h"

namespace baton::server {
namespace {

TEST(Decoding, LargeApplyIsSetAsideAndTheRestIsAsProtobufHasIt) {
  v1::Request request;
  request.set_id(7);
  request.set_timeout_ms(9);
  request.mutable_apply()->add_operations()->mutable_put()->set_value(
      std::string(kLargeApplyBytes, 'v'));
  DecodedRequest decoded;
  ASSERT_OK(decoded.Decode(request.SerializeAsString()));
  EXPECT_TRUE(std::get<OneShot>(decoded.arguments).operations.empty());
  EXPECT_EQ(decoded.large_apply, request.apply().SerializeAsString());
  EXPECT_TRUE(decoded.id == 7 && decoded.timeout_ms == 9 && decoded.verb == v1::Request::kApply);

  // Of two operations the last counts. Running the first would be running it unauthorized.
  v1::Request ping;
  ping.mutable_ping();
  DecodedRequest both;
  ASSERT_OK(both.Decode(request.SerializeAsString() + ping.SerializeAsString()));
  EXPECT_TRUE(both.verb == v1::Request::kPing && both.large_apply.empty());

  for (const char* const tail : {"\x0a", "\x0a\x05x", "\x0b", "\x08\xff", "\x02"}) {
    EXPECT_ERROR(DecodedRequest().Decode(request.SerializeAsString() + tail),
                 Code::kInvalidArgument);
  }
}

TEST(Decoding, BeginOfCountlessKeysIsRefusedUndecoded) {
  v1::Request request;
  request.set_id(7);
  for (std::size_t i = 0; i <= wire::kKeysMax; ++i) request.mutable_begin()->add_lock_keys("k");
  DecodedRequest decoded;
  ASSERT_OK(decoded.Decode(request.SerializeAsString()));
  EXPECT_ERROR(decoded.refusal, Code::kTooLarge, "65536 keys");
  EXPECT_TRUE(decoded.id == 7 && decoded.verb == v1::Request::kBegin);
  EXPECT_TRUE(std::holds_alternative<std::monostate>(decoded.arguments));
}

}  // namespace
}  // namespace baton::server
