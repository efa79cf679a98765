// The library against a server with limits of its own.

#include "base/units.h"
#include "tests/system/system_test.h"

namespace baton::client {
namespace {

TEST(ServerLimits, LargestValueComesBackOnEveryPath) {
  const ServerProcess server({"--max-value-size", "7MiB"});
  Client client({.address = server.address()});
  Client unary({.address = server.address(), .unary = true});
  Watcher watcher = Must(client.Watch({}, {.progress = kForever}));
  const std::string value(7 * kMiB, 'v');
  ASSERT_OK(client.Put("k", value));
  EXPECT_TRUE(Shown(client.Get("k")) == value);
  EXPECT_TRUE(Shown(unary.Get("k")) == value);
  EXPECT_TRUE(Must(*client.Iterate({}).begin()).value == value);
  EXPECT_TRUE(Must(watcher.Next()).events.at(0).value == value);
}

TEST(ServerLimits, SurplusClientIsRefusedButCanAskForTheStatus) {
  const ServerProcess server({"--max-connections", "1"});
  Client first({.address = server.address(), .connections = 1});
  ASSERT_OK(first.Ping());
  Client surplus({.address = server.address(), .connections = 1});
  EXPECT_ERROR(surplus.Put("k", "v"), Code::kOverloaded);
  EXPECT_OK(surplus.admin().GetStatus());
}

}  // namespace
}  // namespace baton::client
