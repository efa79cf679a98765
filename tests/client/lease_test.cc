// Leases and delayed keys, through the library and the real server.

#include <algorithm>
#include <latch>
#include <optional>

#include "tests/system/relay.h"
#include "tests/system/system_test.h"

namespace baton::client {
namespace {

using namespace std::chrono_literals;

using LeaseCalls = SystemTest;

TEST_F(LeaseCalls, RevokeDeletesAllKeysInOneCommit) {
  const LeaseInfo lease = Must(client_.GrantLease(kForever));
  EXPECT_EQ(lease.ttl, kForever);
  ASSERT_OK(client_.Put("a", "", {.lease = lease.id}));
  Transaction transaction = client_.Begin();
  transaction.Queue({.kind = Operation::Kind::kPut, .key = "b", .lease = lease.id});
  transaction.Put("c", "");
  const Position before = Must(transaction.Commit()).version;

  EXPECT_EQ(Must(client_.Get("a")).value().metadata.lease, lease.id);
  EXPECT_EQ(Must(client_.RenewLease(lease.id)).ttl, kForever);
  const LeaseInfo shown = Must(client_.ShowLease(lease.id));
  EXPECT_EQ(shown.keys, (Strings{"a", "b"}));
  EXPECT_EQ(shown.key_count, 2);
  EXPECT_GT(shown.left, 0ms);

  const Position end = Must(client_.RevokeLease(lease.id)).version;
  EXPECT_EQ(KeysOf(client_.Scan({})), Strings{"c"});
  std::vector<Position> deletions;
  for (Result<KeyEvent>& event : client_.History({.after = When::Version(before)})) {
    deletions.push_back(Must(std::move(event)).version);
  }
  EXPECT_EQ(deletions, (std::vector{end, end}));
}

TEST_F(LeaseCalls, LeaseThatRanOutIsRefusedEverywhere) {
  const LeaseId lease = Must(client_.GrantLease(20ms)).id;
  ASSERT_TRUE(Eventually([&] { return Must(client_.Leases()).empty(); }));
  EXPECT_ERROR(client_.ShowLease(lease), Code::kConditionFailed);
  EXPECT_ERROR(client_.RenewLease(lease), Code::kConditionFailed);
  EXPECT_ERROR(client_.RevokeLease(lease), Code::kConditionFailed);
  EXPECT_ERROR(client_.Put("k", "", {.lease = lease}), Code::kConditionFailed);
}

TEST_F(LeaseCalls, ListingHasEveryPage) {
  std::vector<LeaseId> granted(9000);  // A page has at most 8,192.
  std::latch answers(std::ssize(granted));
  for (LeaseId& id : granted) {
    client_.GrantLeaseAsync(kForever, [&id, &answers](Result<LeaseInfo> lease) {
      id = Must(std::move(lease)).id;
      answers.count_down();
    });
  }
  answers.wait();
  std::ranges::sort(granted);
  std::vector<LeaseId> listed;
  for (const LeaseInfo& lease : Must(client_.Leases())) listed.push_back(lease.id);
  EXPECT_EQ(listed, granted);
}

TEST_F(LeaseCalls, OnlyAnUnansweredGrantOrRevokeHasAnUnknownOutcome) {
  const LeaseId lease = Must(client_.GrantLease(kForever)).id;
  Relay relay(server_.address());
  Client remote({.address = relay.address(), .connections = 1});
  ASSERT_OK(remote.Ping());
  relay.Mute();
  Later<Result<LeaseInfo>> grant;
  Later<Result<LeaseInfo>> renewal;
  LaterCommit revocation;
  remote.RenewLeaseAsync(lease, renewal.callback());
  remote.GrantLeaseAsync(kForever, grant.callback());
  remote.RevokeLeaseAsync(lease, revocation.callback());
  ASSERT_TRUE(Eventually([&] { return !client_.ShowLease(lease).ok(); }));
  relay.Cut();
  EXPECT_ERROR(renewal.Get(), Code::kUnavailable);
  EXPECT_ERROR(grant.Get(), Code::kOutcomeUnknown);
  EXPECT_ERROR(revocation.Get(), Code::kOutcomeUnknown);
}

TEST_F(LeaseCalls, BadArgumentsAreRefusedWithTheCause) {
  EXPECT_ERROR(client_.GrantLease(-1ms), Code::kInvalidArgument, "negative");
  EXPECT_ERROR(client_.KeepLease(0ms), Code::kInvalidArgument);
  EXPECT_ERROR(client_.Put("k", "", {.delay = -1ms}), Code::kInvalidArgument, "a delay");
  const LeaseId lease = Must(client_.GrantLease(kForever)).id;
  EXPECT_ERROR(client_.Put("k", "", {.ttl = 1h, .lease = lease}), Code::kInvalidArgument);
}

using DelayedKeys = SystemTest;

TEST_F(DelayedKeys, AreSeenByReadsButClaimedOnlyOnceDue) {
  ASSERT_OK(client_.Put("job/1", "later", {.delay = kForever}));
  ASSERT_OK(client_.Put("job/2", "soon", {.delay = 50ms}));
  EXPECT_GT(Must(client_.Get("job/1")).value().metadata.delayed_until, 0);
  EXPECT_EQ(KeysOf(client_.Begin().Scan({.locking = Locking::kSkipLocked, .wait = kForever})),
            Strings{"job/2"});
}

using KeptLeases = SystemTest;

TEST_F(KeptLeases, OutliveOneThatIsNotRenewedAndEndWhenDropped) {
  {
    const KeptLease kept = Must(client_.KeepLease(2s));
    ASSERT_OK(client_.Put("kept", "v", {.lease = kept.id()}));
    ASSERT_OK(client_.Put("left", "v", {.lease = Must(client_.GrantLease(2500ms)).id}));
    ASSERT_TRUE(Eventually([&] { return ValueOf("left") == kAbsent; }));
    EXPECT_EQ(ValueOf("kept"), "v");
    EXPECT_OK(kept.status());
    EXPECT_FALSE(kept.lost().stop_requested());
  }
  {
    Client leaving({.address = server_.address()});
    const KeptLease kept = Must(leaving.KeepLease(kForever));
    ASSERT_OK(leaving.Put("dropped", "v", {.lease = kept.id()}));
  }
  EXPECT_TRUE(Eventually([&] { return Must(client_.Count({})).count == 0; }));
}

TEST_F(KeptLeases, TellOfTheirEnd) {
  KeptLease own = Must(client_.KeepLease(kForever));
  EXPECT_OK(own.Revoke());
  EXPECT_TRUE(own.lost().stop_requested());
  EXPECT_ERROR(own.status(), Code::kConditionFailed, "revoked");
  EXPECT_ERROR(client_.ShowLease(own.id()), Code::kConditionFailed);

  KeptLease taken = Must(client_.KeepLease(2s));
  ASSERT_OK(client_.RevokeLease(taken.id()));
  ASSERT_TRUE(Eventually([&] { return taken.lost().stop_requested(); }));
  EXPECT_ERROR(taken.status(), Code::kConditionFailed);
  EXPECT_ERROR(taken.Revoke(), Code::kConditionFailed);
}

TEST_F(KeptLeases, AreInDoubtWhileTheServerIsAwayAndSurviveItsRestart) {
  const KeptLease kept = Must(client_.KeepLease(3s));
  ASSERT_OK(client_.Put("k", "v", {.lease = kept.id()}));
  server_.Kill();
  ASSERT_TRUE(Eventually([&] { return !kept.status().ok(); }));
  EXPECT_ERROR(kept.status(), Code::kUnavailable, "may have ended");
  StartServer();
  ASSERT_TRUE(Eventually([&] { return kept.status().ok(); }));
  EXPECT_FALSE(kept.lost().stop_requested());
  EXPECT_EQ(ValueOf("k"), "v");
}

// As when a callback that is still in flight owns the lease.
TEST_F(KeptLeases, DoNotKeepTheirClientFromShuttingDown) {
  std::optional<KeptLease> kept;
  {
    Client leaving({.address = server_.address()});
    kept = Must(leaving.KeepLease(kForever));
  }
  EXPECT_TRUE(kept->lost().stop_requested());
  EXPECT_ERROR(kept->status(), Code::kUnavailable, "shutting down");
}

}  // namespace
}  // namespace baton::client
