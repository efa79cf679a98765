// What watchers, strict transactions and retries can count on, through the real client.

#include <atomic>
#include <thread>

#include "tests/system/system_test.h"

namespace baton {
namespace {

class ServedOrder : public SystemTest {
 protected:
  Status OrderAfterClosing(TransactionOptions options = {}) {
    Given({{"open", "1"}});
    client::Transaction txn = client_.Begin(std::move(options));
    EXPECT_EQ(Shown(txn.Get("open")), "1");
    Given({{"open", "0"}});
    txn.Put("order/1", "hat");
    return StatusOf(txn.Commit());
  }
};

TEST_F(ServedOrder, StaleWriterFailsOnlyIfItIsStrictOrWatched) {
  EXPECT_OK(OrderAfterClosing());
  EXPECT_ERROR(OrderAfterClosing({.strict = true}), Code::kConflict, "strict");
  const client::Watcher watcher = Must(client_.Watch({}));
  EXPECT_ERROR(OrderAfterClosing(), Code::kConflict, "being watched");
}

TEST_F(ServedOrder, WatchDoesNotResumeInADirectoryThatWasWiped) {
  client::Watcher watcher = Must(client_.Watch({}));
  Given({{"before", "1"}});
  while (Must(watcher.Next()).events.empty()) {
  }
  server_.Stop();
  std::filesystem::remove_all(server_.data_dir());
  StartServer();
  for (int i = 0; i < 20; ++i) ASSERT_OK(client_.Put(Numbered("after/", i), "1"));
  EXPECT_ERROR(watcher.Next(), Code::kHistoryGone, "another history");
}

TEST_F(ServedOrder, SumOfARangeCommitsWithinAFewTriesAgainstInserts) {
  std::atomic<int> inserted = 0;
  const std::jthread inserter([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const auto insert = [&](client::Transaction& txn) {
        Status read = StatusOf(txn.Get("total"));
        txn.Put(Numbered("item/", inserted), "1");
        return read;
      };
      EXPECT_OK(client_.Run(insert).commit);
      ++inserted;
    }
  });
  int retries = 0;
  for (int sums = 0; sums < 5; ++sums) {
    const client::RunResult sum = client_.Run([&](client::Transaction& txn) {
      const Result<std::vector<Item>> items = txn.Scan({KeyRange::Prefix("item/")});
      // As long as a large range would take, unless the inserter is being kept out.
      const int before = inserted;
      for (int naps = 0; naps < 100 && inserted < before + 2; ++naps) {
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
      }
      if (items.ok()) txn.Put("total", std::to_string(items->size()));
      return items.status();
    });
    EXPECT_OK(sum.commit);
    EXPECT_LE(sum.retries, 3);
    retries += sum.retries;
  }
  EXPECT_GT(retries, 0);
}

}  // namespace
}  // namespace baton
