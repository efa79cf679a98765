// The library against three real servers.

#include <atomic>
#include <csignal>
#include <functional>
#include <future>
#include <stop_token>
#include <thread>

#include "base/error.h"
#include "base/units.h"
#include "client/src/pool.h"
#include "tests/system/cluster_processes.h"
#include "tests/system/system_test.h"

namespace baton::client {
namespace {

using namespace std::chrono_literals;

// Repeats each step on a thread of its own, and expects all to succeed.
class Load {
 public:
  using Step = std::function<Status(const std::string& unique)>;

  explicit Load(std::vector<Step> steps) : done_(steps.size()) {
    for (std::size_t i = 0; i < steps.size(); ++i) {
      threads_.emplace_back([this, i, step = std::move(steps[i])](const std::stop_token& stop) {
        for (; !stop.stop_requested(); ++done_[i]) {
          EXPECT_OK(step(fmt::format("{}/{}", i, done(i))));
        }
      });
    }
  }

  void AwaitProgress() const {
    for (std::size_t i = 0; i < done_.size(); ++i) {
      const int goal = done(i) + 5;
      EXPECT_TRUE(Eventually([&] { return done(i) >= goal; }));
    }
  }
  void Stop() { threads_.clear(); }
  int done(std::size_t step) const { return done_[step]; }

 private:
  std::vector<std::atomic<int>> done_;
  std::vector<std::jthread> threads_;
};

Status Increment(Transaction& transaction, const std::string& key) {
  const auto read = transaction.Get(key);
  BATON_TRY(read);
  transaction.Put(key, std::to_string(*read ? std::stoi((*read)->value) + 1 : 1));
  return {};
}

Status Drain(Cursor cursor) {
  for (const Result<Item>& item : cursor) BATON_TRY(item);
  return {};
}

class ClusterLibrary : public testing::Test {
 protected:
  std::string ValueOf(const std::string& key) { return Shown(client_.Get(key)); }
  ServerProcess& Leader() { return cluster_[cluster_.Leader()]; }

  // For a load whose first two threads add to "sum", and whose next two to "n".
  void ExpectEachCountedOnce(const Load& load) {
    EXPECT_EQ(ValueOf("sum"), std::to_string(load.done(0) + load.done(1)));
    EXPECT_EQ(ValueOf("n"), std::to_string(load.done(2) + load.done(3)));
  }

  // Gives the one node that is left, once it has `key`.
  ServerProcess& LoseQuorum(const std::string& key) {
    const std::string survivor = cluster_.Follower();
    Client there({.address = cluster_[survivor].address()});
    EXPECT_TRUE(Eventually([&] { return Must(there.GetStale(key)).has_value(); }));
    for (const std::string& name : cluster_.names()) {
      if (name != survivor) cluster_[name].Kill();
    }
    return cluster_[survivor];
  }

  ClusterProcesses cluster_;
  Client client_{{.address = cluster_.addresses()}};
};

TEST_F(ClusterLibrary, OneAddressOfAnyMemberIsEnough) {
  for (const std::string& name : cluster_.names()) {
    Client client({.address = cluster_[name].address()});
    Transaction transaction = client.Begin();
    ASSERT_OK(Increment(transaction, "n"));
    ASSERT_OK(transaction.Commit());
    EXPECT_OK(client.Add("n", 1));
    EXPECT_EQ(Must(client.admin().GetStatus()).Find("is_leader"), name == cluster_.Leader());
  }
  EXPECT_EQ(ValueOf("n"), "6");
  EXPECT_EQ(Must(client_.admin().GetStatus()).Find("is_leader"), 1);
}

TEST_F(ClusterLibrary, ClientOfTheLeaderAloneLearnsOfTheOthers) {
  ServerProcess& leader = Leader();
  Pool pool({.address = leader.address(), .connections = 1});
  const auto ping = [&pool] {
    Later<Status> answer;
    pool.Pick().Send({v1::Request::kPing}, answer.callback());
    return answer.Get();
  };
  EXPECT_OK(ping());
  EXPECT_TRUE(Eventually([&] { return pool.router().in_cluster(); }));
  leader.Kill();
  EXPECT_OK(ping());
  pool.Close();
}

TEST_F(ClusterLibrary, RollingRestartFailsNothing) {
  const auto add = [&](const auto& /*unique*/) { return client_.Add("sum", 1).status(); };
  const auto run = [&](const auto& /*unique*/) {
    return client_.Run([](Transaction& txn) { return Increment(txn, "n"); }).commit.status();
  };
  Load load({add, add, run, run, [&](const auto& /*unique*/) {
               BATON_TRY(client_.Get("n"));
               BATON_TRY(client_.GetStale("n"));
               BATON_TRY(client_.Scan({}));
               return client_.admin().Cluster().status();
             }});
  for (int round = 0; round < 4; ++round) {
    load.AwaitProgress();
    ServerProcess& server = round == 0 ? cluster_[cluster_.Follower()] : Leader();
    server.Stop();
    load.AwaitProgress();
    server.Start();
  }
  load.Stop();
  ExpectEachCountedOnce(load);
}

// The streams end with many requests and answers on their way.
TEST_F(ClusterLibrary, HandoversFailNoneOfManyRequestsInFlight) {
  constexpr int kAtOnce = 200;
  const auto adds = [&](const auto& /*unique*/) -> Status {
    std::vector<Later<Result<Sum>>> sums(kAtOnce);
    for (auto& sum : sums) client_.AddAsync("sum", 1, sum.callback());
    for (const auto& sum : sums) BATON_TRY(sum.Get());
    return {};
  };
  const auto transaction = [&](const auto& /*unique*/) {
    const auto body = [](Transaction& txn) {
      txn.Add("n", 1);
      return Status();
    };
    return client_.Run(body).commit.status();
  };
  Load load({adds, adds, transaction});
  for (int round = 0; round < 5; ++round) {
    load.AwaitProgress();
    // A transfer that fails is no matter: it has ended the streams all the same.
    (void)client_.admin().TransferLeadership(cluster_.Follower());
  }
  load.Stop();
  EXPECT_EQ(ValueOf("sum"), std::to_string(kAtOnce * (load.done(0) + load.done(1))));
  EXPECT_EQ(ValueOf("n"), std::to_string(load.done(2)));
}

TEST_F(ClusterLibrary, KilledLeaderLosesAndDoublesNoWriteThatHasAnId) {
  const auto add = [&](const std::string& id) {
    return client_.Add("sum", 1, {.idempotency_id = id}).status();
  };
  const auto run = [&](const std::string& id) {
    const auto body = [](Transaction& txn) { return Increment(txn, "n"); };
    return client_.Run(body, {.transaction = {.idempotency_id = id}}).commit.status();
  };
  Load load(
      {add, add, run, run, [&](const auto& /*unique*/) { return client_.Get("n").status(); }});
  for (int round = 0; round < 2; ++round) {
    load.AwaitProgress();
    ServerProcess& leader = Leader();
    leader.Kill();
    load.AwaitProgress();
    leader.Start();
  }
  load.Stop();
  ExpectEachCountedOnce(load);
}

TEST_F(ClusterLibrary, WriteThatMayHaveRunIsResentOnlyWithAnId) {
  Transaction holder = client_.Begin({.lock_keys = {"plain", "with id"}});
  ASSERT_OK(holder.Start());
  Later<Result<Sum>> plain;
  Later<Result<Sum>> with_id;
  client_.AddAsync("plain", 1, plain.callback());
  client_.AddAsync("with id", 1, with_id.callback(), {.idempotency_id = "once"});
  ASSERT_TRUE(
      Eventually([&] { return Must(client_.admin().GetStatus()).Find("lock_waiters") == 2; }));

  Leader().Kill();
  EXPECT_ERROR(plain.Get(), Code::kOutcomeUnknown);
  EXPECT_EQ(Must(with_id.Get()).value, 1);
  EXPECT_EQ(ValueOf("plain"), kAbsent);
  EXPECT_ERROR(holder.Commit(), Code::kUnavailable);
}

TEST_F(ClusterLibrary, RunTriesAgainWhenItsLeaderDies) {
  bool is_first = true;
  const RunResult run = client_.Run([&](Transaction& transaction) -> Status {
    BATON_TRY(Increment(transaction, "n"));
    if (std::exchange(is_first, false)) Leader().Kill();
    return transaction.Get("other").status();
  });
  EXPECT_OK(run.commit);
  EXPECT_GE(run.retries, 1);
  EXPECT_EQ(ValueOf("n"), "1");
}

TEST_F(ClusterLibrary, PausedLeaderIsLeftBehind) {
  ASSERT_OK(client_.Put("k", "v"));
  const pid_t leader = Leader().pid();
  kill(leader, SIGSTOP);
  EXPECT_OK(client_.Add("n", 1, {.idempotency_id = "once"}));
  EXPECT_EQ(ValueOf("k"), "v");
  kill(leader, SIGCONT);
  EXPECT_EQ(ValueOf("n"), "1");
}

TEST_F(ClusterLibrary, WatchHasNoGapAndNoRepeatAcrossFailovers) {
  Watcher watcher = Must(client_.Watch(KeyRange::Only("n")));
  Load load({[&](const std::string& id) {
    return client_.Add("n", 1, {.idempotency_id = id}).status();
  }});
  int seen = 0;
  const auto watch_until = [&](int count) {
    while (seen < count) {
      for (const KeyEvent& event : Must(watcher.Next()).events) {
        EXPECT_EQ(event.value, std::to_string(++seen));
      }
    }
  };
  for (const auto end : {&ServerProcess::Kill, &ServerProcess::Stop}) {
    watch_until(load.done(0) + 5);
    ServerProcess& leader = Leader();
    std::invoke(end, leader);
    watch_until(load.done(0) + 5);
    leader.Start();
  }
  load.Stop();
  watch_until(load.done(0));
  EXPECT_EQ(seen, load.done(0));
}

TEST_F(ClusterLibrary, CursorKeepsItsSnapshotOnAnotherNode) {
  Strings keys;
  for (int i = 0; i < 12; ++i) {
    ASSERT_OK(client_.Put(keys.emplace_back(Numbered("k", i)), std::string(kMiB, 'x')));
  }
  Strings seen;
  for (const Result<Item>& item : client_.Iterate({})) {
    ASSERT_OK(item);
    seen.push_back(item->key);
    if (seen.size() != 1) continue;
    ASSERT_OK(client_.Delete(keys.back()));
    Leader().Kill();
  }
  EXPECT_EQ(seen, keys);
}

TEST_F(ClusterLibrary, LeaseAndLockOutliveTheLeader) {
  const KeptLease lease = Must(client_.KeepLease(9s));
  ASSERT_OK(client_.Put("alive", "yes", {.lease = lease.id()}));
  HeldLock lock = Must(client_.Lock("job", {.ttl = kForever}));
  std::promise<Result<HeldLock>> next;
  client_.LockAsync("job", [&](Result<HeldLock> got) { next.set_value(std::move(got)); },
                    {.ttl = kForever});
  EXPECT_TRUE(Eventually([&] { return Must(client_.Count(KeyRange::Prefix("job/"))).count == 2; }));

  Leader().Kill();
  // The time that is left grows only by a renewal.
  auto left = Must(client_.ShowLease(lease.id())).left;
  EXPECT_TRUE(Eventually([&] {
    const auto before = std::exchange(left, Must(client_.ShowLease(lease.id())).left);
    return left > before;
  }));
  EXPECT_FALSE(lease.lost().stop_requested());
  EXPECT_EQ(ValueOf("alive"), "yes");

  EXPECT_OK(lock.Run([](Transaction& txn) { return Increment(txn, "n"); }).commit);
  EXPECT_OK(lock.Release());
  EXPECT_GT(Must(next.get_future().get()).fencing_version(), lock.fencing_version());
}

TEST_F(ClusterLibrary, StaleReadsAndReadsOfThePastNeedNoQuorum) {
  const When first = When::Version(Must(client_.Put("k", "old")).version);
  const std::string large(kMiB, 'x');
  for (const char* key : {"page/1", "page/2", "page/3"}) ASSERT_OK(client_.Put(key, large));
  ASSERT_OK(
      client_.Apply({.operations = {Operation::Put("k", "new"), Operation::Put("last", "")}}));
  const ServerProcess& survivor = LoseQuorum("last");

  for (const std::string& address : {cluster_.addresses(), survivor.address()}) {
    Client client({.address = address});
    EXPECT_EQ(Shown(client.GetAt("k", first)), "old");
    EXPECT_EQ(Must(client.CountAt({}, first)).count, 1);
    EXPECT_EQ(Shown(client.GetStale("k")), "new");
    EXPECT_EQ(KeysOf(client.Scan({.stale = true})),
              (Strings{"k", "last", "page/1", "page/2", "page/3"}));
    EXPECT_OK(Drain(client.Iterate({.stale = true})));
    Transaction reader = client.Begin({.read_only = true, .stale = true});
    EXPECT_EQ(Shown(reader.Get("k")), "new");
    EXPECT_OK(reader.Commit());
  }
}

TEST_F(ClusterLibrary, PastThatAFollowerLacksComesFromTheLeader) {
  ASSERT_OK(client_.Put("k", "v"));
  Client client({.address = cluster_[cluster_.Follower()].address()});
  EXPECT_EQ(Shown(client.GetAt("k", When::Ago(0ms))), "v");
  EXPECT_ERROR(client.GetAt("k", When::Version(Position{1} << 52)), Code::kOutOfRange);
}

TEST_F(ClusterLibrary, WithoutAQuorumCallsAreUnavailable) {
  ASSERT_OK(client_.Put("k", "v"));
  LoseQuorum("k");
  Client client({.address = cluster_.addresses()});
  LaterRead read;
  LaterCommit write;
  Later<RunResult> run;
  client.GetAsync("k", read.callback());
  client.PutAsync("k", "w", write.callback());
  client.RunAsync([](Transaction& /*txn*/, const StatusCallback& finish) { finish({}); },
                  run.callback());
  EXPECT_ERROR(client.Put("k", "w", {.call = {.timeout = 100ms}}), Code::kUnavailable);
  EXPECT_TRUE(Eventually([&] { return Must(client.admin().Cluster()).leader.empty(); }));
  EXPECT_ERROR(read.Get(), Code::kUnavailable, "no node of");
  EXPECT_ERROR(write.Get(), Code::kUnavailable, "no node of");
  EXPECT_ERROR(run.Get().commit, Code::kUnavailable);

  LaterRead abandoned;
  Client({.address = cluster_.addresses()}).GetAsync("k", abandoned.callback());
  EXPECT_ERROR(abandoned.Get(), Code::kUnavailable);
}

TEST_F(ClusterLibrary, AdminChangesTheMembersAndTheLead) {
  Admin admin = client_.admin();
  const std::string follower = cluster_.Follower();
  EXPECT_EQ(Must(admin.TransferLeadership(follower)).leader, follower);
  const ClusterListing grown = Must(admin.AddMember("d", cluster_.Add("d").address()));
  EXPECT_EQ(grown.members.at(3).role, "standby");
  EXPECT_EQ(Must(admin.RemoveMember("d")).members.size(), 3);

  cluster_["a"].Kill();
  EXPECT_EQ(Must(admin.Cluster()).members.size(), 3);
  EXPECT_OK(Drain(client_.Iterate({})));
  EXPECT_OK(admin.Backup([](auto /*data*/, const auto& /*progress*/) { return Status(); }));
}

}  // namespace
}  // namespace baton::client
