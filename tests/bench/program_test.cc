// Very short runs of the real program. They check its bookkeeping, and never its speed.

#include <gtest/gtest.h>

#include <cmath>
#include <csignal>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "baton/client.h"
#include "tests/client/access_files.h"
#include "tests/support/assertions.h"
#include "tests/support/temp_dir.h"
#include "tests/system/process.h"
#include "tests/system/server_process.h"

namespace baton {
namespace {

using Json = nlohmann::json;

std::vector<std::string> Command(const std::string& arguments) {
  std::vector<std::string> command = {ProgramPath("baton-bench")};
  std::istringstream words(arguments);
  for (std::string word; words >> word;) command.push_back(word);
  return command;
}

testing::AssertionResult Contains(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no \"" << part << "\" in: " << text;
}

// Whether `part` of `draws` is what a chance of `share` gives, however few they are.
testing::AssertionResult IsShare(double part, double share, double draws) {
  const double deviation = std::sqrt(draws * share * (1 - share));
  if (std::abs(part - share * draws) <= 6 * deviation) return testing::AssertionSuccess();
  return testing::AssertionFailure() << part << " of " << draws << " is not a share of " << share;
}

// The parameter says whether the engine is embedded.
class Workloads : public testing::TestWithParam<bool> {
 protected:
  Workloads() {
    if (!GetParam()) server_.emplace();
  }

  // A run with too few commits proves nothing, so a slow machine is given longer.
  Json Run(const std::string& arguments, int commits_least = 1) {
    Json report;
    for (const double seconds : {0.2, 2.0, 20.0}) {
      report = RunFor(seconds, arguments);
      if (report.at("commits") >= commits_least) break;
    }
    EXPECT_GE(report.at("commits"), commits_least) << arguments;
    return report;
  }

 private:
  // Checks what holds of every good run.
  Json RunFor(double seconds, const std::string& arguments) {
    const std::string target = server_ ? "--address " + server_->address() : "--embedded";
    Process bench(Command(arguments + " --json --warmup 0.05 --threads 2 " + target +
                          " --seconds " + std::to_string(seconds)),
                  {.environment = {"TMPDIR=" + scratch_.path().string()}});
    EXPECT_EQ(bench.Wait(), 0) << bench.err();
    EXPECT_TRUE(std::filesystem::is_empty(scratch_.path()));

    Json report = Json::parse(bench.out());
    EXPECT_EQ(report.at("ok"), true);
    EXPECT_EQ(report.at("errors"), 0);
    EXPECT_EQ(report.at("seconds"), seconds);
    EXPECT_LE(report.at("commits_per_s").get<double>() * seconds,
              report.at("commits").get<int>() + 1);
    EXPECT_LE(report.at("p50_us"), report.at("p99_us"));
    EXPECT_LE(report.at("p99_us"), report.at("max_us"));
    EXPECT_LE(report.at("retries_max"), report.at("retries"));
    EXPECT_LE(report.at("client_commits_min"), report.at("commits"));
    EXPECT_LE(report.at("conservative_conflicts"), report.at("conflicts"));
    return report;
  }

  TempDir scratch_;
  std::optional<ServerProcess> server_;
};

INSTANTIATE_TEST_SUITE_P(Bench, Workloads, testing::Bool(), [](const auto& embedded) {
  return embedded.param ? "Embedded" : "Server";
});

TEST_P(Workloads, PointReadFindsEveryKeyThatWasLoaded) {
  // More batches than are sent at once, and a last that is short. A read of an absent key is an
  // error, and so many reads miss that last batch less than once in 10^11 runs.
  EXPECT_EQ(Run("point-read --keys 9500", 500).at("errors"), 0);
}

TEST_P(Workloads, PointWriteNeverRetries) {
  EXPECT_EQ(Run("point-write --keys 100", 200).at("retries"), 0);
}

TEST_P(Workloads, ReadModifyWriteRetriesOnceForEachConflict) {
  const Json report = Run("read-modify-write --keys 4 --clients 8");
  EXPECT_EQ(report.at("retries"),
            report.at("conflicts").get<int>() + report.at("deadlocks").get<int>());
}

TEST_P(Workloads, HotRowsAddUp) {
  const Json sum = Run("hot-rows").at("checks").at("sum");
  EXPECT_EQ(sum.at("found"), sum.at("expected"));
}

TEST_P(Workloads, HotCounterEqualsTheCommits) {
  for (const std::string workload : {"hot-key", "hot-key-txn"}) {
    const Json report = Run(workload);
    EXPECT_EQ(report.at("checks").at("counter").at("found"), report.at("commits"));
    EXPECT_EQ(report.at("retries"), 0);
  }
}

TEST_P(Workloads, TransfersKeepTheTotal) {
  for (const std::string flags :
       {"", "--isolation snapshot", "--for-update --accounts-per-transfer 4 --think-trips 2",
        "--for-update --isolation read-committed"}) {
    const Json report = Run("transfer --keys 50 --clients 8 " + flags);
    EXPECT_EQ(report.at("checks").at("total").at("found"), 50'000) << flags;
  }
}

TEST_P(Workloads, SsiRunsOnTheFewestKeys) { Run("ssi --keys 20 --clients 4"); }

TEST_P(Workloads, BulkInsertAddsAHundredNewKeysACommit) {
  for (int run = 0; run < 2; ++run) {  // On a server, the second must not count the first's keys.
    const Json report = Run("bulk-insert --clients 4");
    EXPECT_EQ(report.at("checks").at("keys").at("found"), 100 * report.at("commits").get<int>());
    EXPECT_EQ(report.at("keys_per_s"), 100 * report.at("commits_per_s").get<double>());
  }
}

TEST_P(Workloads, StormReportsEachRole) {
  const Json report = Run("storm --keys 500");
  const Json& roles = report.at("roles");
  EXPECT_EQ(roles.at("updater").at("clients"), 1);
  EXPECT_EQ(roles.at("reader").at("clients"), 50);
  EXPECT_EQ(roles.at("scanner").at("clients"), 35);
  EXPECT_LE(roles.at("updater").at("commits"), 1 + 10 * report.at("seconds").get<double>());
  int commits = 0;
  for (const Json& role : roles) commits += role.at("commits").get<int>();
  EXPECT_EQ(report.at("commits"), commits);
}

TEST_P(Workloads, EachJobIsTakenOnce) {
  for (int run = 0; run < 2; ++run) {  // On a server, the second finds what the first left.
    const Json report = Run("jobs --clients 8");
    const int batches = report.at("roles").at("producer").at("commits");
    EXPECT_EQ(report.at("checks").at("jobs").at("found"), 100 * batches);
    EXPECT_EQ(report.at("checks").at("repeated_jobs").at("found"), 0);
  }
}

TEST_P(Workloads, YcsbMixesFindTheirKeys) {
  for (const std::string mix : {"a", "b", "c"}) {
    EXPECT_EQ(Run("ycsb-" + mix + " --keys 300").at("retries"), 0);
  }
  Run("ycsb-f --keys 300");
}

TEST_P(Workloads, YcsbInsertsOnceInTwenty) {
  // On a server, each run finds the inserts of the last.
  for (const std::string arguments : {"d --keys 300", "e --keys 300", "d --keys 1", "e --keys 1"}) {
    const Json report = Run("ycsb-" + arguments);
    EXPECT_TRUE(IsShare(report.at("checks").at("inserted").at("found"), 0.05, report.at("commits")))
        << arguments;
  }
}

TEST_P(Workloads, OpenSnapshotStillReadsTheSame) {
  EXPECT_EQ(Run("hot-rows --open-snapshot").at("open_snapshot"), "held");
  EXPECT_EQ(Run("hot-key --open-snapshot --isolation read-committed").at("open_snapshot"), "held");
}

class Bench : public testing::Test {
 protected:
  std::vector<std::string> Against(const std::string& arguments) const {
    return Command(arguments + " --warmup 0 --address " + server_.address());
  }

  bool CounterMoves() {
    return Eventually([this] {
      const std::optional<Entry> counter = Must(client_.Get("bench/hot"));
      return counter && counter->value != "0";
    });
  }

  ServerProcess server_;
  client::Client client_{{.address = server_.address()}};
};

TEST_F(Bench, CommitsAreWhatAnotherClientReads) {
  for (const std::string flags : {"", "--unary"}) {
    Process bench(Against("hot-key --json --seconds 0.2 " + flags));
    ASSERT_EQ(bench.Wait(), 0) << bench.err();
    EXPECT_EQ(Must(client_.Get("bench/hot"))->value, Json::parse(bench.out()).at("commits").dump());
  }
}

TEST_F(Bench, LoadedKeysAreUsedAsTheyAre) {
  Process early(Against("ycsb-c --keys 50 --seconds 0.05 --loaded"));
  EXPECT_EQ(early.Wait(), 1);
  EXPECT_TRUE(Contains(early.err(), "no earlier run loaded \"bench/y/00000049\""));

  ASSERT_EQ(Process(Against("ycsb-c --keys 50 --seconds 0.05")).Wait(), 0);
  ASSERT_OK(client_.Put("bench/y/00000007", "mine"));
  ASSERT_EQ(Process(Against("ycsb-c --keys 50 --seconds 0.05 --loaded")).Wait(), 0);
  EXPECT_EQ(Must(client_.Get("bench/y/00000007"))->value, "mine");

  Process counters(Against("hot-rows --loaded"));
  EXPECT_EQ(counters.Wait(), 2);
  EXPECT_TRUE(Contains(counters.err(), "--loaded: does not apply to hot-rows"));
}

TEST_F(Bench, YcsbWritesItsShareAndFavoursAFewKeys) {
  ASSERT_EQ(Process(Against("ycsb-c --keys 100 --seconds 0.001")).Wait(), 0);
  double weights = 0;
  for (int rank = 1; rank <= 100; ++rank) weights += std::pow(rank, -0.99);

  for (const auto& [mix, share] :
       {std::pair{"a", 0.5}, std::pair{"b", 0.05}, std::pair{"c", 0.0}, std::pair{"f", 0.5}}) {
    client::Watcher watcher = Must(client_.Watch(KeyRange::Prefix("bench/")));
    Process bench(
        Against(std::string("ycsb-") + mix + " --keys 100 --loaded --json --seconds 0.2"));
    ASSERT_EQ(bench.Wait(), 0) << bench.err();
    ASSERT_OK(client_.Put("bench/end", ""));

    std::map<std::string, int> writes;
    int total = -1;
    while (!writes.contains("bench/end")) {
      for (const auto& event : Must(watcher.Next()).events) {
        ++writes[event.key];
        ++total;
      }
    }
    const double commits = Json::parse(bench.out()).at("commits");
    EXPECT_TRUE(IsShare(total, share, commits)) << mix;
    // The first two ranks, which are far apart.
    EXPECT_TRUE(IsShare(writes["bench/y/00000000"], 1 / weights, total)) << mix;
    EXPECT_TRUE(IsShare(writes["bench/y/00000061"], std::pow(2, -0.99) / weights, total)) << mix;
  }
}

TEST_F(Bench, IdleWatchersLastThroughTheRun) {
  Process bench(Against("point-write --keys 100 --json --seconds 0.2 --watchers 300"));
  ASSERT_EQ(bench.Wait(), 0) << bench.err();
  EXPECT_EQ(Json::parse(bench.out()).at("checks").at("watchers").at("found"), 300);
}

TEST_F(Bench, LeasesAreRenewedThroughTheRunAndThenRevoked) {
  Process bench(Against("point-write --keys 100 --json --seconds 0.5 --leases 300"));
  ASSERT_EQ(bench.Wait(), 0) << bench.err();
  const Json report = Json::parse(bench.out());
  EXPECT_EQ(report.at("checks").at("leases").at("found"), 300);
  EXPECT_GE(report.at("renewals"), 49);  // A sixth of them fall due in any half second.
  EXPECT_TRUE(Must(client_.Leases()).empty());
}

TEST_F(Bench, FailsWhenALeaseHasEnded) {
  Process bench(Against("hot-key --json --seconds 60 --leases 5"));
  ASSERT_TRUE(CounterMoves());
  ASSERT_OK(client_.RevokeLease(Must(client_.Get("bench/l/00000003"))->metadata.lease));
  bench.Signal(SIGINT);
  EXPECT_EQ(bench.Wait(), 1);
  EXPECT_TRUE(Contains(bench.err(), "check \"leases\" failed: expected 5, found 4"));
}

TEST_F(Bench, PastReadsFollowTheirLeadIn) {
  for (const std::string keys : {"1", "50"}) {
    Process bench(
        Against("past-read --json --seconds 0.3 --ago 0.3 --lead-in-writes 2000 --keys " + keys));
    ASSERT_EQ(bench.Wait(), 0) << bench.err();
    const Json report = Json::parse(bench.out());
    EXPECT_GE(report.at("lead_in_writes"), 2000);
    EXPECT_LE(report.at("replaced_reads"), report.at("commits"));
    EXPECT_GT(Must(client_.Get("bench/p/00000000"))->metadata.writes, 2000);
  }
}

TEST_F(Bench, ALeadInEndsAtASignalOrWithTheServer) {
  const auto is_written = [this](const std::string& key) {
    return Eventually([&] {
      const std::optional<Entry> entry = Must(client_.Get(key));
      return entry && entry->metadata.writes > 1;
    });
  };
  Process interrupted(Against("past-read --ago 1000 --keys 1 --open-snapshot --leases 2"));
  ASSERT_TRUE(is_written("bench/p/00000000"));
  interrupted.Signal(SIGINT);
  EXPECT_EQ(interrupted.Wait(), 1);
  EXPECT_TRUE(Contains(interrupted.err(), "interrupted in its lead-in"));

  Process abandoned(Against("past-read --ago 1000 --keys 2"));
  ASSERT_TRUE(is_written("bench/p/00000001"));
  server_.Kill();
  EXPECT_EQ(abandoned.Wait(), 1);
  EXPECT_EQ(abandoned.out(), "");
}

TEST_F(Bench, EachClientKeepsAConnectionOfItsOwn) {
  Process bench(Against("hot-key-txn --seconds 60 --clients 8 --connections 8 --threads 2"));
  ASSERT_TRUE(CounterMoves());
  // Holding the counter stops every client inside a transaction, where the server can list it.
  client::Transaction holder = client_.Begin();
  ASSERT_OK(holder.Get("bench/hot", Locking::kWait));
  std::vector<std::string> peers;
  ASSERT_TRUE(Eventually([&] {
    peers.clear();
    for (const auto& open : Must(client_.admin().Transactions()).transactions) {
      if (open.client == "bench" && open.state == "waiting") peers.push_back(open.peer);
    }
    return peers.size() == 8;
  }));
  EXPECT_EQ(std::set(peers.begin(), peers.end()).size(), 8);
}

TEST_F(Bench, FailsWhenTheCounterIsWrong) {
  Process bench(Against("hot-key --json --seconds 60"));
  ASSERT_TRUE(CounterMoves());
  ASSERT_OK(client_.Add("bench/hot", 7));
  bench.Signal(SIGINT);
  EXPECT_EQ(bench.Wait(), 1);
  EXPECT_TRUE(Contains(bench.err(), "check \"counter\" failed"));
  const Json report = Json::parse(bench.out());
  EXPECT_EQ(report.at("ok"), false);
  EXPECT_EQ(report.at("checks").at("counter").at("found"), report.at("commits").get<int>() + 7);
}

TEST_F(Bench, StopsWhenTheServerDies) {
  Process bench(Against("hot-key --json --seconds 200 --open-snapshot"));
  ASSERT_TRUE(CounterMoves());
  server_.Kill();
  EXPECT_EQ(bench.Wait(), 1);
  const Json report = Json::parse(bench.out());
  EXPECT_GT(report.at("errors"), 0);
  EXPECT_LT(report.at("seconds"), 200);
}

TEST_F(Bench, NamesAServerThatItCannotReach) {
  server_.Stop();
  Process bench(Against("point-read --json"));
  EXPECT_EQ(bench.Wait(), 1);
  EXPECT_EQ(bench.out(), "");
  EXPECT_TRUE(Contains(bench.err(), "could not connect to " + server_.address()));
}

TEST_F(Bench, NamesASecurityFileThatItCannotRead) {
  Process by_flag(Against("hot-key --tls-ca /missing/ca.pem"));
  EXPECT_EQ(by_flag.Wait(), 1);
  EXPECT_TRUE(Contains(by_flag.err(), "/missing/ca.pem"));

  const ProcessOptions variable{.environment = {"BATON_TOKEN_FILE=/missing/token"}};
  Process by_variable(Against("hot-key"), variable);
  EXPECT_EQ(by_variable.Wait(), 1);
  EXPECT_TRUE(Contains(by_variable.err(), "/missing/token"));

  Process embedded(Command("hot-key --embedded --warmup 0 --seconds 0.01"), variable);
  EXPECT_EQ(embedded.Wait(), 0) << embedded.err();
}

TEST(BenchProgram, RunsOverMutualTlsWithAToken) {
  const AccessFiles files;
  const std::string token_file =
      files.Write("bench", files.Grant("bench", {"--write", "bench/", "--admin", "bench/"}));
  const ServerProcess server(files.ServerFlags());

  const std::string arguments = "hot-key --warmup 0 --seconds 0.1 --watchers 2 --address " +
                                server.address() + " --tls-ca " + files.authority.cert() +
                                " --client-cert " + files.user.cert + " --client-key " +
                                files.user.key;
  Process with_token(Command(arguments + " --token-file " + token_file));
  EXPECT_EQ(with_token.Wait(), 0) << with_token.err();
  Process without(Command(arguments));
  EXPECT_EQ(without.Wait(), 1);
  EXPECT_TRUE(Contains(without.err(), "UNAUTHENTICATED"));
}

TEST(BenchProgram, ShowsProgressAndTidiesUpWhenInterrupted) {
  const TempDir scratch;
  Process bench(Command("hot-key --embedded --clients 1 --warmup 0 --seconds 60 --progress"),
                {.environment = {"TMPDIR=" + scratch.path().string()}});
  ASSERT_TRUE(Eventually([&] { return Contains(bench.err(), "commits/s"); }));
  bench.Signal(SIGTERM);
  EXPECT_EQ(bench.Wait(), 1);
  EXPECT_TRUE(Contains(bench.out(), "(right)"));
  EXPECT_TRUE(Contains(bench.err(), "interrupted"));
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
}

TEST(BenchProgram, RefusesBadFlagsByName) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "workload is required"},
      {"point-reed", "point-reed"},
      {"hot-key --clients 0", "--clients"},
      {"hot-key --seconds 0", "--seconds"},
      {"hot-key --seconds nan", "--seconds"},
      {"hot-key --isolation strict", "--isolation"},
      {"hot-key --unary", "--unary"},
      {"hot-key --tls", "--tls: does not apply to --embedded"},
      {"hot-key --watchers 5", "--watchers"},
      {"hot-key --leases 5", "--leases"},
      {"hot-key --ago 5", "--ago: does not apply to hot-key"},
      {"past-read --ago 0", "--ago: must be from"},
      {"past-read", "--embedded: does not apply to past-read"},
      {"hot-key --keys 5", "--keys: does not apply to hot-key"},
      {"hot-key --for-update", "--for-update: does not apply to hot-key"},
      {"ssi --keys 19", "at least 20"},
      {"transfer --keys 3 --accounts-per-transfer 4", "at least 4"},
  };
  for (const auto& [arguments, complaint] : cases) {
    Process bench(Command(arguments + " --embedded"));
    EXPECT_EQ(bench.Wait(), 2) << arguments;
    EXPECT_TRUE(Contains(bench.err(), complaint));
  }
}

}  // namespace
}  // namespace baton
