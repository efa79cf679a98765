// The workload through the real client and the real server.

#include <gtest/gtest.h>

#include "baton/client.h"
#include "tests/checker/client_driver.h"
#include "tests/checker/workload.h"
#include "tests/support/seed.h"
#include "tests/system/server_process.h"

namespace baton::history {
namespace {

TEST(ThroughTheServer, EveryPathIsSerializable) {
  const ServerProcess server({"--threads", "2"});
  client::Client client({.address = server.address(), .connections = 4});
  const Connect connect = [&client](const std::function<void(Driver&)>& work) {
    ClientDriver driver([&client]() -> client::Client& { return client; });
    work(driver);
  };
  ExpectSerializableOnThreads(connect, {}, TestRounds(4));
}

}  // namespace
}  // namespace baton::history
