// Each example checks its own invariant. These run it twice, the second time on what it left.

#include "tests/system/system_test.h"

namespace baton::client {
namespace {

class Examples : public SystemTest {
 protected:
  std::vector<std::string> Command(const std::string& name) const {
    return {ProgramPath("examples/" + name), server_.address()};
  }

  void RunTwice(const std::string& name, const std::string& says) const {
    for (int run = 0; run < 2; ++run) {
      Process example(Command(name));
      EXPECT_EQ(example.Wait(), 0) << example.err();
      EXPECT_NE(example.out().find(says), std::string::npos) << example.out();
    }
  }
};

TEST_F(Examples, Ledger) { RunTwice("ledger", "were entered once"); }

TEST_F(Examples, FlashSale) { RunTwice("flash_sale", "are back in stock"); }

TEST_F(Examples, JobQueue) {
  RunTwice("job_queue", "45 jobs were each done once, and 15 are dead");
}

TEST_F(Examples, LedgerOutlivesItsServer) {
  // A count that waits for this key holds the journal's range. That stops every sender at the first
  // transfer, so that the kill finds them in flight.
  const Transaction holder = Holding("example/ledger/journal/0");
  client_.ApplyAsync(
      {.operations = {Operation::Count(KeyRange::Prefix("example/ledger/journal/"))}},
      [](const Result<OneShotResult>& /*lost*/) {});
  AwaitLockWaiters(1);
  Process ledger(Command("ledger"));
  AwaitLockWaiters(4);
  server_.Kill();
  StartServer();
  EXPECT_EQ(ledger.Wait(), 0) << ledger.err();
}

}  // namespace
}  // namespace baton::client
