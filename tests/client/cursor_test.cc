// Scans as iterators.

#include <utility>

#include "base/units.h"
#include "tests/system/system_test.h"

namespace baton::client {
namespace {

class Cursors : public SystemTest {
 protected:
  void GivenKibibytes(int keys) {
    constexpr int kBatch = 5000;
    for (int first = 0; first < keys; first += kBatch) {
      OneShot load;
      for (int i = first; i < first + kBatch; ++i) {
        load.operations.push_back(Operation::Put(Numbered("k", i), std::string(kKiB, 'v')));
      }
      ASSERT_OK(client_.Apply(std::move(load)));
    }
  }

  // The keys, and the code of a failure.
  static Strings Drain(Cursor cursor) {
    Strings seen;
    for (const Result<Item>& item : cursor) {
      seen.emplace_back(item.ok() ? item->key : CodeName(item.status().code()));
    }
    return seen;
  }
};

TEST_F(Cursors, LargeRangeIsOneSnapshot) {
  constexpr int kKeys = 50'000;
  GivenKibibytes(kKeys);
  Cursor cursor = client_.Iterate({});
  int next = 0;
  for (const Result<Item>& item : cursor) {
    ASSERT_OK(item);
    if (next == 0) Given({{Numbered("k", kKeys - 1), "changed"}, {"z", "new"}});
    ASSERT_EQ(item->key, Numbered("k", next++));
    ASSERT_EQ(item->value.size(), kKiB);
    ASSERT_LE(item->version, cursor.version());
  }
  EXPECT_EQ(next, kKeys);
  EXPECT_LT(cursor.version(), Must(client_.Get("z"))->version);
}

TEST_F(Cursors, LimitAndDirectionHoldAcrossPages) {
  GivenKibibytes(5000);
  const ScanOptions last{.limit = 3000, .reverse = true};
  Strings expected;
  for (int i = 4999; i >= 2000; --i) expected.push_back(Numbered("k", i));
  EXPECT_EQ(Drain(client_.Iterate(last)), expected);
  Transaction transaction = client_.Begin();
  EXPECT_EQ(Drain(transaction.Iterate(last)), expected);
}

TEST_F(Cursors, EmptyRangeStillHasAVersion) {
  const Position written = Must(client_.Put("a", "")).version;
  Cursor cursor = client_.Iterate({.range = KeyRange::Prefix("b")});
  EXPECT_TRUE(cursor.begin() == cursor.end());
  EXPECT_GE(cursor.version(), written);
}

TEST_F(Cursors, LoopInATransactionSeesItsWritesAndMayWrite) {
  Given({{"a", "1"}, {"c", "3"}});
  Transaction transaction = client_.Begin();
  transaction.Put("b", "2");
  for (const Result<Item>& item : transaction.Iterate({})) {
    ASSERT_OK(item);
    transaction.Delete(item->key);
    transaction.Add("sum", std::stoi(item->value));
  }
  ASSERT_OK(transaction.Commit());
  EXPECT_EQ(Drain(client_.Iterate({})), Strings{"sum"});
  EXPECT_EQ(ValueOf("sum"), "6");
  EXPECT_EQ(Drain(transaction.Iterate({})), Strings{"INVALID_ARGUMENT"});
}

TEST_F(Cursors, FailureIsTheLastElementAndNeverLooksLikeTheEnd) {
  EXPECT_EQ(Drain(client_.Iterate({.locking = Locking::kWait})), Strings{"INVALID_ARGUMENT"});

  GivenKibibytes(40'000);  // More than the network holds.
  std::stop_source stop;
  Cursor stopped = client_.Iterate({}, {.stop = stop.get_token()});
  Cursor cut = client_.Iterate({});
  ASSERT_OK(*stopped.begin());
  ASSERT_OK(*cut.begin());
  stop.request_stop();
  EXPECT_EQ(Drain(std::move(stopped)).back(), "ABORTED");
  server_.Kill();
  EXPECT_EQ(Drain(std::move(cut)).back(), "UNAVAILABLE");
  EXPECT_EQ(Drain(client_.Iterate({})), Strings{"UNAVAILABLE"});
}

TEST_F(Cursors, DroppingOneFreesItsSnapshot) {
  GivenKibibytes(40'000);
  {
    Cursor cursor = client_.Iterate({});
    ASSERT_OK(*cursor.begin());
    EXPECT_GT(Figure("snapshots"), 0);
  }
  EXPECT_TRUE(Eventually([this] { return Figure("snapshots") == 0; }));
}

}  // namespace
}  // namespace baton::client
