// What deploy/ and the docs give operators, under the programs that it is for.

#include <gmock/gmock.h>

#include <regex>
#include <set>

#include "base/units.h"
#include "tests/server/server_fixture.h"

namespace baton {
namespace {

using testing::HasSubstr;
using Deployment = ServerTest;

// What the pattern's first group matches in a file of the project.
std::set<std::string> MatchesIn(const char* file, const char* pattern) {
  const std::string text = ReadFile(InProject(file));
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), {}};
}

// Empty if it is neither installed nor has been unpacked by scripts/test.
std::string FindTool(const std::string& name) {
  Process search({"/bin/sh", "-c", R"(PATH=$PATH:/usr/sbin:$0/bin:$0/sbin command -v "$1")",
                  InProject("build/tools/usr"), name});
  return search.Wait() == 0 ? search.out().substr(0, search.out().find('\n')) : "";
}

TEST_F(Deployment, AlarmsFireUnderPromtool) {
  const std::string promtool = FindTool("promtool");
  if (promtool.empty()) GTEST_SKIP() << "there is no promtool; scripts/test fetches it";
  Process test({promtool, "test", "rules", InProject("tests/server/program/alerts_test.yml")});
  EXPECT_EQ(test.Wait(), 0) << test.out() << test.err();
}

TEST_F(Deployment, EveryAlarmIsTestedAndExplained) {
  const auto alarms = MatchesIn("deploy/prometheus/alerts.yml", R"(- alert: (\w+))");
  ASSERT_TRUE(alarms.contains("BatonDown"));
  EXPECT_EQ(
      MatchesIn("tests/server/program/alerts_test.yml", R"(alertname: (\w+)\n +exp_alerts:\n)"),
      alarms);
  EXPECT_EQ(MatchesIn("docs/operations.md", R"(\n\| `(Baton\w+)` \|)"), alarms);
}

TEST_F(Deployment, EveryAlarmsInputIsServed) {
  Start();
  const std::string metrics = Http("/metrics").body;
  const auto inputs = MatchesIn("deploy/prometheus/alerts.yml", R"((baton_\w+))");
  ASSERT_TRUE(inputs.contains("baton_disk_full"));
  for (const std::string& name : inputs) {
    EXPECT_NE(metrics.find("# TYPE " + name + " "), std::string::npos) << name;
  }
}

TEST_F(Deployment, ServiceIsAlwaysStartedAgain) {
  const std::string unit = ReadFile(InProject("deploy/debian/baton.service"));
  // Under [Service], systemd would ignore it.
  EXPECT_THAT(unit.substr(0, unit.find("[Service]")), HasSubstr("\nStartLimitIntervalSec=0\n"));
  EXPECT_THAT(unit, HasSubstr("\nRestart=always\n"));
}

TEST_F(Deployment, OneStreamCarriesManyMegabytesThroughNginxAsTheDocsSetItUp) {
  const std::string nginx = FindTool("nginx");
  if (nginx.empty()) GTEST_SKIP() << "there is no nginx; scripts/test fetches it";
  Start();
  const ReservedPort port;
  const std::string docs = ReadFile(InProject("docs/deployment.md"));
  const std::size_t start = docs.find("server {", docs.find("```nginx"));
  std::string config = docs.substr(start, docs.find("```", start) - start);
  config = std::regex_replace(config, std::regex(R"(127\.0\.0\.1:7420\b)"), server_->address());
  config = std::regex_replace(config, std::regex(R"(127\.0\.0\.1:8420\b)"), port.address());
  for (const std::string kind : {"client_body", "proxy", "fastcgi", "uwsgi", "scgi"}) {
    config += kind + "_temp_path " + PathOf(kind) + ";\n";
  }
  WriteFile(PathOf("nginx.conf"), "daemon off; master_process off; pid " + PathOf("pid") +
                                      "; events {} http { access_log off; " + config + "}");
  const Process proxy({nginx, "-e", "stderr", "-c", PathOf("nginx.conf")});

  client::Client db({.address = port.address(), .connections = 1});
  ASSERT_TRUE(Eventually([&] { return db.Ping().ok(); })) << proxy.err();
  const std::string value(kMiB, 'v');
  client::Transaction large = db.Begin();
  for (int i = 0; i < 12; ++i) ASSERT_OK(large.Write(Operation::Put(Numbered("k", i), value)));
  ASSERT_OK(large.Commit());
  EXPECT_EQ(KeysOf(db.Scan({KeyRange::Prefix("k")})).size(), 12);
}

}  // namespace
}  // namespace baton
