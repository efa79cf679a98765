#include "tests/client/shell/shell_test.h"
#include "tests/system/cluster_processes.h"

namespace baton {
namespace {

class ShellOnCluster : public testing::Test {
 protected:
  Transcript Baton(Strings words, const std::string& input = "") const {
    words.insert(words.begin(), {ProgramPath("baton"), "--address", address_});
    Process shell(words);
    shell.Write(input);
    shell.CloseInput();
    return {shell.Wait(), shell.out(), shell.err()};
  }
  Transcript Script(const std::string& input) const {
    return Baton({"--json", "--keep-going"}, input);
  }

  ClusterProcesses cluster_;
  std::string address_ = cluster_.addresses();
};

TEST_F(ShellOnCluster, ListsTheMembers) {
  ASSERT_TRUE(Eventually([&] { return !Contains(Baton({"cluster"}).out, "(not answering)"); }));
  const Json listed = Script("cluster\n").Lines().at(0);
  Json expected = {{"ok", true}, {"leader", cluster_.Leader()}};
  for (const std::string& name : cluster_.names()) {
    Json& members = expected["members"];
    const std::string position = listed["members"][members.size()]["position"];
    members.push_back({{"name", name},
                       {"address", cluster_[name].address()},
                       {"role", name == cluster_.Leader() ? "leader" : "follower"},
                       {"position", position},
                       {"answering", true}});
  }
  EXPECT_EQ(listed, expected);

  EXPECT_TRUE(Contains(Baton({"cluster"}).out, "LAG"));
  cluster_[cluster_.Follower()].Kill();
  EXPECT_TRUE(
      Eventually([&] { return bool{Contains(Baton({"cluster"}).out, "(not answering)")}; }));
}

TEST_F(ShellOnCluster, ChangesTheMembersAndTheLead) {
  const std::string follower = cluster_.Follower();
  address_ = cluster_[follower].address();
  const Transcript changes =
      Script("cluster transfer " + follower + "\ncluster add d " + cluster_.Add("d").address() +
             "\ncluster remove d\ncluster transfer d\n");
  ASSERT_EQ(changes.Codes(), "ok ok ok INVALID_ARGUMENT") << changes.out;
  EXPECT_EQ(changes.Lines()[0]["leader"], follower);
  EXPECT_EQ(changes.Lines()[1]["members"][3]["role"], "standby");
  EXPECT_EQ(changes.Lines()[2]["members"].size(), 3);
}

TEST_F(ShellOnCluster, TopShowsTheLeaderAndTheLag) {
  const std::string frame = Baton({"top", "every", "100ms", "limit", "1"}).out;
  EXPECT_TRUE(Contains(frame, "Cluster of 3, leader " + cluster_.Leader() + " (this node)"));
  EXPECT_TRUE(Contains(frame, "; lag "));
}

TEST_F(ShellOnCluster, StaleReadsNeedNoQuorum) {
  ASSERT_EQ(Script("put k v\n").Codes(), "ok");
  const std::string survivor = cluster_.Follower();
  address_ = cluster_[survivor].address();
  ASSERT_TRUE(Eventually([&] { return Baton({"get", "k", "stale"}).out == "v\n"; }));
  for (const std::string& name : cluster_.names()) {
    if (name != survivor) cluster_[name].Kill();
  }

  address_ = cluster_.addresses();
  EXPECT_EQ(Baton({}, "get k stale\nscan stale\nbegin read only stale\nget k\nrollback\n").out,
            "v\nk v\nOK\nv\nOK\n");
  EXPECT_EQ(Script("get k\n").Codes(), "UNAVAILABLE");
  EXPECT_TRUE(Contains(Baton({"cluster"}).out, "(no leader)"));
}

TEST_F(Shell, ServerThatIsAloneHasNoMembersAndNothingStale) {
  EXPECT_TRUE(Contains(Baton({"cluster"}).out, "this server is alone"));
  EXPECT_EQ(Answer({"cluster"})["members"], Json::array());
  EXPECT_EQ(Answer({"cluster", "remove", "a"})["code"], "INVALID_ARGUMENT");
  EXPECT_EQ(Script("put k v\nget k stale\n").Lines().at(1)["value"], "v");
  EXPECT_EQ(Script("begin\nget k stale\nrollback\n").Codes(), "ok INVALID_ARGUMENT ok");
}

}  // namespace
}  // namespace baton
