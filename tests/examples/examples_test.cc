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

TEST_F(Examples, JobQueue) { RunTwice("job_queue", "60 jobs were each done once"); }

TEST_F(Examples, LedgerOutlivesItsServer) {
  // Stops every sender at the first transfer, so that the kill finds them in flight.
  Transaction holder = Holding("example/ledger/entries");
  Process ledger(Command("ledger"));
  AwaitLockWaiters(3);
  server_.Kill();
  StartServer();
  EXPECT_EQ(ledger.Wait(), 0) << ledger.err();
}

}  // namespace
}  // namespace baton::client
