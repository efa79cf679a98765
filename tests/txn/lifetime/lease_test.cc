#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <random>
#include <thread>

#include "tests/support/seed.h"
#include "tests/txn/history/history_test.h"

namespace baton {
namespace {

using namespace std::chrono_literals;

class Leasing : public HistoryTest {
 protected:
  LeaseTable& leases() const { return db->database().leases(); }
  LeaseId Grant(std::chrono::milliseconds ttl = 10s) const {
    return Must(db->Wait(db->database().lessor().Grant(ttl, caller()))).id;
  }
  Task<Result<baton::Commit>> Revoke(LeaseId id) const {
    return db->database().lessor().Revoke(id, caller("revoker"));
  }

  static Operation Leased(const std::string& key, LeaseId lease) {
    Operation put = Operation::Put(key, "1");
    put.lease = lease;
    return put;
  }
  Status Run(const Operation& write) const { return db->Apply({.operations = {write}}).status(); }

  Keys AllKeys() const { return KeysOf(ScanOnce(db->database(), {}, db->loop())); }

  void Elapse(std::chrono::milliseconds time) const {
    db->clock().Advance(time);
    ASSERT_OK(db->maintenance().Expire());
    ASSERT_OK(db->Wait(
        history().env().durable.Await(db->database().log().inserter().tail(), db->loop())));
  }
};

TEST_F(Leasing, RenewalWritesNothingAndTheEndIsOneCommit) {
  const LeaseId lease = Grant();
  for (const char* key : {"b", "a", "c"}) ASSERT_OK(Run(Leased(key, lease)));
  db->Put("other", "");
  const Position before = Newest();
  for (int i = 0; i < 5; ++i) {
    Elapse(9s);
    EXPECT_EQ(Must(leases().Show(lease)).left, 1s);
    EXPECT_EQ(Must(leases().Renew(lease)).left, 10s);
  }
  EXPECT_EQ(Newest(), before);
  EXPECT_EQ(Must(leases().Show(lease)).keys, (Keys{"a", "b", "c"}));

  Elapse(10s);
  EXPECT_EQ(AllKeys(), Keys{"other"});
  const std::vector<KeyEvent> ended = Must(List({.after = When::Version(before)}));
  ASSERT_EQ(ended.size(), 3U);
  for (const KeyEvent& event : ended) {
    EXPECT_EQ(event.kind, KeyEvent::Kind::kExpire);
    EXPECT_EQ(event.version, Newest());
    EXPECT_EQ(event.previous->metadata.lease, lease);
  }
  EXPECT_EQ(db->Figure("leases"), 0U);
  EXPECT_EQ(db->Figure("expired_leases"), 1U);
}

TEST_F(Leasing, ChosenIdIsRefusedForAsLongAsItIsInUse) {
  const auto grant = [this](std::chrono::seconds ttl) {
    return db->database().lessor().Grant(ttl, caller(), 7);
  };
  auto first = grant(10s);
  EXPECT_ERROR(db->Wait(grant(20s)), Code::kConditionFailed, "exists already");
  EXPECT_EQ(Must(db->Wait(std::move(first))).id, 7U);
  ASSERT_OK(Run(Leased("k", 7)));
  ASSERT_OK(db->Restart());
  EXPECT_ERROR(db->Wait(grant(20s)), Code::kConditionFailed, "exists already");
  EXPECT_EQ(Must(leases().Show(7)).ttl, 10s);

  ASSERT_OK(db->Wait(Revoke(7)));
  ASSERT_OK(db->Wait(grant(20s)));
  ASSERT_OK(db->Restart());
  EXPECT_EQ(Must(leases().Show(7)).ttl, 20s);
  EXPECT_EQ(Must(leases().Show(7)).keys, Keys{});
}

TEST_F(Leasing, ExpiryOfOneSparesTheNextWithItsId) {
  const auto grant = [this](std::chrono::seconds ttl) {
    return db->database().lessor().Grant(ttl, caller(), 7);
  };
  ASSERT_OK(db->Wait(grant(1s)));
  ASSERT_OK(Run(Leased("k", 7)));
  Txn holder = Holding({"k"});
  auto revoked = Revoke(7);
  auto granted = grant(600s);
  ASSERT_TRUE(Waits(revoked) && Waits(granted));
  db->clock().Advance(2s);
  db->database().lessor().EndOverdue();  // It queues behind those two.
  holder.reset();
  ASSERT_OK(db->Wait(std::move(revoked)));
  ASSERT_OK(db->Wait(std::move(granted)));
  Elapse(1s);
  EXPECT_EQ(Must(leases().Show(7)).ttl, 600s);
}

TEST_F(Leasing, OneWhoseTimeIsUpIsOfNoUseEvenBeforeItIsDeleted) {
  const LeaseId lease = Grant();
  ASSERT_OK(Run(Leased("k", lease)));
  db->clock().Advance(10s);
  for (const LeaseId id : {lease, LeaseId{7}}) {
    EXPECT_ERROR(leases().Renew(id), Code::kConditionFailed, "has ended");
    EXPECT_ERROR(leases().Show(id), Code::kConditionFailed);
    EXPECT_ERROR(Run(Leased("k", id)), Code::kConditionFailed);
    EXPECT_ERROR(db->Wait(Revoke(id)), Code::kConditionFailed);
  }
  EXPECT_ERROR(db->Wait(db->database().lessor().Grant(0ms, caller())), Code::kInvalidArgument);
  Operation both = Leased("k", Grant());
  both.ttl = 1s;
  EXPECT_ERROR(Run(both), Code::kInvalidArgument, "either a lease");
}

TEST_F(Leasing, KeyLeavesWithAnyWriteButAnAdd) {
  const LeaseId lease = Grant();
  const LeaseId other = Grant(1h);
  for (const char* key : {"added", "deleted", "expired", "moved", "put"}) {
    ASSERT_OK(Run(Leased(key, lease)));
  }
  ASSERT_OK(Run(Operation::Add("added", 1)));
  db->Delete("deleted");
  ASSERT_OK(Run(Operation::Expire("expired", 0ms)));
  ASSERT_OK(Run(Leased("moved", other)));
  db->Put("put", "");
  EXPECT_EQ(Must(leases().Show(lease)).keys, Keys{"added"});

  const Position revoked = Must(db->Wait(Revoke(lease))).version;
  EXPECT_EQ(AllKeys(), (Keys{"expired", "moved", "put"}));
  const KeyEvent last = Must(List({.key = "added", .limit = 1})).at(0);
  EXPECT_EQ(last, (KeyEvent{KeyEvent::Kind::kDelete, "added", "", revoked}));
  EXPECT_EQ(last.writer, "revoker");
}

TEST_F(Leasing, CommitThatFailsLeavesNoKeyListed) {
  const LeaseId lease = Grant();
  EXPECT_ERROR(db->Apply({.operations = {Leased("a", lease), Leased("b", 7)}}),
               Code::kConditionFailed);
  const Txn loser = db->Begin({.strict = true});
  EXPECT_EQ(Get(loser, "read"), "none");
  ASSERT_OK(Write(loser, Leased("c", lease)));
  db->Put("read", "");
  EXPECT_ERROR(Commit(loser), Code::kConflict);
  EXPECT_EQ(Must(leases().Show(lease)).key_count, 0U);
}

TEST_F(Leasing, HoldsNoMoreThanOneCommitCanDelete) {
  Reconfigure([](DatabaseOptions& options) { options.limits.transaction_keys = 2; });
  const LeaseId lease = Grant();
  for (const char* key : {"a", "b", "b"}) ASSERT_OK(Run(Leased(key, lease)));
  EXPECT_ERROR(Run(Leased("c", lease)), Code::kTooLarge, "2 keys");
}

TEST_F(Leasing, RestartGivesItsFullTimeFromTheLogOrTheTier) {
  const LeaseId lease = Grant();
  ASSERT_OK(Run(Leased("a", lease)));
  ASSERT_OK(db->Wait(Revoke(Grant())));
  for (int run = 0; run < 2; ++run) {
    db->clock().Advance(9s);
    ASSERT_OK(db->RestartOn(db->disk().AfterPowerCut()));
    const LeaseInfo shown = Must(leases().Show(lease));
    EXPECT_EQ(shown.left, 10s);
    EXPECT_EQ(shown.keys, Keys{"a"});
    EXPECT_EQ(db->Figure("leases"), 1U);
    Checkpoint();
  }
  Elapse(10s);
  EXPECT_EQ(AllKeys(), Keys());
}

TEST_F(Leasing, EndsThoughTheDiskIsFull) {
  ASSERT_OK(Run(Leased("held", Grant())));
  db->disk().SetFull(true);
  const Operation fill = Operation::Put("filler", std::string(10 * kKiB, 'f'));
  while (Run(fill).ok()) {
  }
  Elapse(10s);
  EXPECT_EQ(AllKeys(), Keys{"filler"});
  EXPECT_EQ(leases().count(), 0U);
  db->disk().SetFull(false);
}

TEST_F(Leasing, NoneRunsOutOnceTheServerHasStoppedTakingRenewals) {
  const LeaseId lease = Grant();
  ASSERT_OK(Run(Leased("a", lease)));
  db->maintenance().WindDown();
  Elapse(1min);
  ASSERT_OK(db->Restart());
  EXPECT_EQ(Must(leases().Show(lease)).keys, Keys{"a"});
}

TEST_F(Leasing, LargeOneEndsWholeAndAnswersOnItsCallersThread) {
  const LeaseId lease = Grant();
  OneShot puts;
  for (int i = 0; i < 5000; ++i) puts.operations.push_back(Leased(std::to_string(i), lease));
  ASSERT_OK(db->Apply(puts));
  const auto is_home = [this](const Result<baton::Commit>& commit) {
    return commit.ok() && db->loop().IsCurrent();
  };
  EXPECT_TRUE(db->Wait(Then(Revoke(lease), is_home)));
  EXPECT_EQ(AllKeys(), Keys());
}

TEST_F(Leasing, ReadOfALeasedKeyMustHoldUntilTheCommit) {
  ASSERT_OK(Run(Leased("leader", Grant())));
  const Txn paused = db->Begin();
  EXPECT_EQ(Get(paused, "leader"), "1");
  Put(paused, "decision", "stale");
  Elapse(10s);
  EXPECT_ERROR(Commit(paused), Code::kConflict, "must hold");
}

TEST_F(Leasing, OneThatWaitsForALockHoldsUpNoOther) {
  ASSERT_OK(Run(Leased("held", Grant())));
  ASSERT_OK(Run(Leased("free", Grant())));
  Txn holder = Holding({"held"});
  Elapse(10s);
  EXPECT_EQ(AllKeys(), Keys{"held"});
  Pass(1min);  // Its wait times out, and it tries again.
  holder.reset();
  while (db->Figure("leases") > 0) Elapse(1s);
  Elapse(0s);
  EXPECT_EQ(AllKeys(), Keys());
}

TEST_F(Leasing, RevokeThatFailsLeavesItInUse) {
  const LeaseId lease = Grant(1h);
  ASSERT_OK(Run(Leased("held", lease)));
  const Txn holder = Holding({"held"});
  auto revoke = Revoke(lease);
  ASSERT_TRUE(Waits(revoke));
  Pass(1min);
  EXPECT_ERROR(db->Wait(std::move(revoke)), Code::kLockTimeout);
  EXPECT_OK(Run(Leased("more", lease)));
}

TEST_F(Leasing, ListHasEachOnceAcrossPages) {
  std::list<Task<Result<LeaseInfo>>> grants;
  for (int i = 0; i < 10'000; ++i) grants.push_back(db->database().lessor().Grant(1h, caller()));
  std::vector<LeaseId> granted;
  for (auto& grant : grants) granted.push_back(Must(db->Wait(std::move(grant))).id);
  std::ranges::sort(granted);
  std::vector<LeaseId> listed;
  int pages = 0;
  for (LeaseId after = 0; pages++ == 0 || after != 0;) {
    const LeasePage page = leases().List(after);
    for (const LeaseInfo& lease : page.leases) listed.push_back(lease.id);
    after = page.resume_after;
  }
  EXPECT_GT(pages, 2);
  EXPECT_TRUE(listed == granted);
  EXPECT_LT(granted.back(), LeaseId{1} << 53);
}

TEST_F(Leasing, NoKeyOutlivesItsLeaseThoughPutsRaceWithItsEnd) {
  std::atomic<LeaseId> current = Grant(1h);
  {
    std::list<std::jthread> writers;
    for (std::uint64_t seed = TestSeed(); writers.size() < 3; ++seed) {
      writers.emplace_back([this, &current, seed](const std::stop_token& stop) {
        RunLoop loop;
        for (std::mt19937_64 random(seed); !stop.stop_requested();) {
          OneShot puts;
          for (std::uint64_t i = random() % 2; i < 2; ++i) {
            puts.operations.push_back(Leased(std::to_string(random() % 20), current));
          }
          const Code code =
              loop.Wait(db->database().one_shots().Apply(puts, {&loop})).status().code();
          EXPECT_TRUE(code == Code::kOk || code == Code::kConditionFailed) << CodeName(code);
        }
      });
    }
    for (int round = 0; round < TestRounds(200); ++round) {
      const LeaseId ended = current;
      const LeaseId next = Grant(1h);
      EXPECT_OK(db->Wait(Revoke(ended)));
      for (const Item& item : Must(ScanAll({}))) EXPECT_NE(item.metadata.lease, ended);
      current = next;
    }
  }
  EXPECT_EQ(Must(leases().Show(current)).keys, AllKeys());
}

}  // namespace
}  // namespace baton
