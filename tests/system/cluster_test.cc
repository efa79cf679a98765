// The life of a cluster of real servers. tests/client/ has how the libraries follow its leader.

#include <csignal>
#include <filesystem>
#include <thread>

#include "base/units.h"
#include "tests/support/seed.h"
#include "tests/system/certificates.h"
#include "tests/system/cluster_processes.h"
#include "tests/system/files.h"
#include "tests/system/programs.h"

namespace baton {
namespace {

using client::Client;

testing::AssertionResult Logs(const ServerProcess& server, const std::string& text) {
  const auto has_text = [&] { return server.log().find(text) != std::string::npos; };
  if (Eventually(has_text)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no \"" << text << "\" in:\n" << server.log();
}

testing::AssertionResult ExitsSaying(ServerProcess& server, const std::string& text) {
  if (server.Wait() != 1) return testing::AssertionFailure() << server.log();
  return Logs(server, text);
}

bool ComesToHave(const ServerProcess& server, const std::string& key, const std::string& value,
                 const client::Security& security = {}) {
  Client node({.address = server.address(), .security = security});
  return Eventually([&] { return Shown(node.GetStale(key)) == value; });
}

bool ComesToHaveVoters(Client& client, int count) {
  return Eventually([&] {
    const Result<client::ClusterListing> listing = client.admin().Cluster();
    return listing.ok() && std::ssize(listing->members) == count &&
           std::ranges::all_of(listing->members, [](const auto& member) {
             return member.role != "standby" && member.answering;
           });
  });
}

void Join(ServerProcess& server, const ServerProcess& member) {
  server.Launch({"--join", member.address()});
  server.AwaitStarted();
}

class ThreeServers : public testing::Test {
 protected:
  TempDir elsewhere_;
  ClusterProcesses cluster_{3};
  Client client_{{.address = cluster_.addresses()}};
};

TEST(ClusterLife, LoneServerGrowsToThreeWithItsDataAndItsPast) {
  ServerProcess first;
  const Position old = Must(Client({.address = first.address()}).Put("key", "old")).version;
  ASSERT_OK(Client({.address = first.address()}).Put("key", "new"));
  first.Stop();
  first.Launch({"--node", "a", "--peers", "a=" + first.address()});
  first.AwaitStarted();
  ServerProcess second(ServerProcess::Unstarted(), {"--node", "b"});
  ServerProcess third(ServerProcess::Unstarted(), {"--node", "c"});
  Join(second, first);
  Join(third, second);
  Client client({.address = second.address() + "," + third.address()});
  ASSERT_TRUE(ComesToHaveVoters(client, 3));

  first.Kill();
  EXPECT_TRUE(Eventually([&] { return Shown(client.Get("key")) == "new"; }));
  EXPECT_EQ(Shown(client.GetAt("key", When::Version(old))), "old");

  // With the same flags, it must not found another.
  std::filesystem::remove_all(first.data_dir());
  first.Launch({"--node", "a", "--peers", "a=" + first.address()});
  EXPECT_TRUE(ExitsSaying(first, "knows member \"a\" by another data directory"));
}

TEST_F(ThreeServers, NewMemberCatchesUpBySnapshotUnderLoadAndTheLeaderIsRemoved) {
  const std::string large(kMiB, 'x');
  for (int i = 0; i < TestRounds(20); ++i) ASSERT_OK(client_.Put(Numbered("large", i), large));
  std::int64_t added = 0;
  std::jthread load([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_OK(client_.Add("count", 1, {.idempotency_id = Numbered("id", ++added)}));
    }
  });

  const std::string leader = cluster_.Leader();
  Join(cluster_.Add("d"), cluster_[cluster_.Follower()]);
  ASSERT_TRUE(ComesToHaveVoters(client_, 4));
  EXPECT_OK(client_.admin().RemoveMember(leader));
  EXPECT_TRUE(ExitsSaying(cluster_[leader], "has been removed from its cluster"));
  load = {};
  EXPECT_TRUE(ComesToHave(cluster_["d"], "count", std::to_string(added)));
  EXPECT_TRUE(ComesToHave(cluster_["d"], Numbered("large", 0), large));
}

TEST_F(ThreeServers, WipedMemberIsRefusedByNameUntilItIsReplaced) {
  ASSERT_OK(client_.Put("key", "value"));
  const std::string name = cluster_.Follower();
  ServerProcess& wiped = cluster_[name];
  wiped.Kill();
  std::filesystem::remove_all(wiped.data_dir());
  wiped.Launch({"--join", cluster_[cluster_.Leader()].address()});
  EXPECT_TRUE(ExitsSaying(wiped, "knows member \"" + name + "\" by another data directory"));

  ASSERT_OK(client_.admin().RemoveMember(name));
  Join(wiped, cluster_[cluster_.Leader()]);
  EXPECT_TRUE(ComesToHaveVoters(client_, 3));
  EXPECT_TRUE(ComesToHave(wiped, "key", "value"));
}

TEST_F(ThreeServers, MemberOfAnotherClusterIsRefusedByName) {
  ClusterProcesses other(1);
  other["a"].Stop();
  cluster_["a"].Stop();
  std::filesystem::remove_all(cluster_["a"].data_dir());
  std::filesystem::rename(other["a"].data_dir(), cluster_["a"].data_dir());
  cluster_["a"].Start();
  EXPECT_TRUE(Logs(cluster_["b"], "and \"a\" of cluster"));
}

TEST_F(ThreeServers, LeaderStaysIfItsRemovalWouldEndTheQuorum) {
  const std::string leader = cluster_.Leader();
  cluster_[cluster_.Follower()].Kill();
  ASSERT_TRUE(Eventually([&] {
    const Result<client::ClusterListing> listing = client_.admin().Cluster();
    return listing.ok() &&
           !std::ranges::all_of(listing->members, &client::ClusterListing::Member::answering);
  }));
  EXPECT_ERROR(client_.admin().RemoveMember(leader), Code::kUnavailable, "too few voters");
}

TEST_F(ThreeServers, SurvivorOfALostMajorityRecoversAlone) {
  const Position version = Must(client_.Put("key", "value")).version;
  ServerProcess& survivor = cluster_[cluster_.Leader()];
  for (const std::string& name : cluster_.names()) cluster_[name].Kill();
  ServerProcess alone(ServerProcess::Unstarted(), {});
  Succeeds({"recover", "--data-dir", survivor.data_dir(), "--into", alone.data_dir()});
  alone.Start();
  Client client({.address = alone.address()});
  EXPECT_EQ(Must(client.Get("key"))->version, version);
  EXPECT_GT(Must(client.Put("key", "next")).version, version);
}

TEST_F(ThreeServers, BackupAndAnyArchiveRestoreAcrossChangesOfLeader) {
  const std::filesystem::path backup = elsewhere_.path() / "backup";
  const std::filesystem::path archive = elsewhere_.path() / "archive";
  cluster_["c"].Stop();
  cluster_["c"].Launch({"--archive-dir", archive});
  cluster_["c"].AwaitStarted();
  ASSERT_OK(client_.Put("0", ""));
  Succeeds({"--address", cluster_[cluster_.Follower()].address(), "backup", backup}, "baton");
  for (const char* name : {"a", "b", "c"}) {
    ASSERT_TRUE(Eventually([&] { return client_.admin().TransferLeadership(name).ok(); }));
    ASSERT_OK(client_.Put(name, "written"));
  }
  ASSERT_TRUE(ComesToHave(cluster_["c"], "c", "written"));
  cluster_["c"].Stop();

  ServerProcess restored(ServerProcess::Unstarted(), {});
  Succeeds(
      {"restore", "--backup", backup, "--archive", archive, "--data-dir", restored.data_dir()});
  restored.Start();
  EXPECT_EQ(KeysOf(Client({.address = restored.address()}).Scan({})),
            (Strings{"0", "a", "b", "c"}));
}

TEST_F(ThreeServers, CompactionReachesAMemberThatWasAway) {
  const Position old = Must(client_.Put("key", "secret")).version;
  ServerProcess& away = cluster_[cluster_.Follower()];
  ASSERT_TRUE(ComesToHave(away, "key", "secret"));
  away.Stop();
  ASSERT_OK(client_.admin().Compact(Must(client_.Put("key", "public")).version));
  away.Start();
  Client node({.address = away.address()});
  EXPECT_TRUE(Eventually(
      [&] { return node.GetAt("key", When::Version(old)).status().code() == Code::kHistoryGone; }));
  EXPECT_TRUE(ComesToHave(away, "key", "public"));
}

TEST_F(ThreeServers, NextLeaderExpiresKeysOnAllMembers) {
  ASSERT_OK(client_.Put("key", "value", {.ttl = std::chrono::seconds(1)}));
  ASSERT_OK(client_.admin().TransferLeadership(cluster_.Follower()));
  ASSERT_OK(client_.Put("stays", "value"));
  for (const std::string& name : cluster_.names()) {
    ASSERT_TRUE(ComesToHave(cluster_[name], "stays", "value"));
    Client node({.address = cluster_[name].address()});
    const auto has_expired = [&] { return Must(node.admin().GetStatus()).Find("keys") == 1U; };
    EXPECT_TRUE(Eventually(has_expired)) << name;
  }
}

TEST_F(ThreeServers, LargeCommitReachesAllAndSurvivesKills) {
  const std::string value(kMiB, 'v');
  ASSERT_OK(client_
                .Run(
                    [&](client::Transaction& transaction) {
                      for (int i = 0; i < 20; ++i) transaction.Put(Numbered("key", i), value);
                      return Status();
                    },
                    {.transaction = {.idempotency_id = "large"}})
                .commit);
  for (const std::string& name : cluster_.names()) cluster_[name].Kill();
  for (const std::string& name : cluster_.names()) cluster_[name].Start();
  for (const std::string& name : cluster_.names()) {
    EXPECT_TRUE(ComesToHave(cluster_[name], Numbered("key", 19), value)) << name;
  }
}

TEST(ClusterLife, MembersProveTheSecretOverTlsAndAWithdrawnOneEndsTheirCalls) {
  const TempDir files;
  const CertificateAuthority authority;
  const KeyPair pair = authority.Issue("member");
  const std::string secret = files.path() / "secret";
  const std::string other = files.path() / "other";
  WriteFile(secret, "0123456789abcdef\n");
  WriteFile(other, "0123456789abcdef\n");
  const Strings tls = {"--tls-cert", pair.cert,       "--tls-key",
                       pair.key,     "--tls-peer-ca", authority.cert()};
  ServerProcess first(ServerProcess::Unstarted(), tls);
  ServerProcess second(ServerProcess::Unstarted(), tls);
  first.Launch({"--node", "a", "--peers", "a=" + first.address(), "--cluster-secret", secret});
  first.AwaitStarted();

  second.Launch({"--node", "b", "--join", first.address()});
  EXPECT_TRUE(ExitsSaying(second, "has not proved that it is a member"));
  second.Launch({"--node", "b", "--join", first.address(), "--cluster-secret", other});
  second.AwaitStarted();
  const client::Security security{.ca_file = authority.cert()};
  Client client({.address = second.address(), .security = security});
  ASSERT_TRUE(ComesToHaveVoters(client, 2));
  ASSERT_OK(client.Put("key", "value"));
  EXPECT_TRUE(ComesToHave(second, "key", "value", security));

  WriteFile(secret, "fedcba9876543210\n");
  kill(first.pid(), SIGHUP);
  EXPECT_TRUE(Logs(second, "the two differ in their --cluster-secret"));
  EXPECT_TRUE(Logs(first, "knows no leader"));
}

}  // namespace
}  // namespace baton
