// Lifetimes and watches, as the shell spells them.

#include <algorithm>
#include <csignal>

#include "tests/client/shell/shell_test.h"

namespace baton {
namespace {

// The `ttl_ms` of an answer in hours, rounded up, or 0 if it has none.
int Hours(const Json& answer) { return (answer.value("ttl_ms", 0) + 3'599'999) / 3'600'000; }

TEST_F(Shell, WritesSetLifetimesAndReadsReportThem) {
  const std::string script = R"(
    put k v ttl 1h
    get k
    put k w if absent
    expire k 2h
    scan
    expire k never
    get k
    add n 1 ttl 3h
    add n 1 ttl 4h max 2
    add n 1 ttl 4h max 2
    expire none 1h
    expire n 1h if version 1)";
  const std::vector<Json> lines = Script(script).Lines();
  ASSERT_EQ(lines.size(), 12);
  EXPECT_EQ(Hours(lines[1]), 1);
  EXPECT_EQ(lines[2]["code"], "CONDITION_FAILED");
  EXPECT_EQ(Hours(lines[2]), 1);
  EXPECT_EQ(Hours(lines[4]["items"][0]), 2);
  EXPECT_EQ(lines[6], (Json{{"ok", true},
                            {"value", "v"},
                            {"version", lines[5]["version"]},
                            {"created", lines[0]["version"]},
                            {"writes", 3}}));
  for (const int add : {7, 8, 9}) EXPECT_EQ(Hours(lines[add]), 3) << lines[add];
  for (const int failed : {9, 10, 11}) EXPECT_EQ(lines[failed]["code"], "CONDITION_FAILED");
}

TEST_F(Shell, LifetimesWorkInBatchesAndTransactions) {
  for (const std::string start : {"batch", "begin"}) {
    ASSERT_OK(client_.Clear({}));
    Given({{"c", ""}});
    EXPECT_EQ(Script(start + "\nput a v ttl 1h\nadd b 1 ttl 2h\nexpire c 3h\ncommit\n").Codes(),
              "ok ok ok ok ok");
    const Json items = Answer({"scan"})["items"];
    for (int i = 0; i < 3; ++i) EXPECT_EQ(Hours(items.at(i)), i + 1) << start;
  }
  EXPECT_EQ(Hours(Script("batch\nget b\ncommit\n").Lines().at(2)["results"][0]), 2);
}

TEST_F(Shell, TextKeepsALifetimeApartFromTheValue) {
  ASSERT_EQ(Baton({"put", "k", "v", "ttl", "30d"}).exit, 0);
  const Transcript read = Baton({"get", "k"});
  EXPECT_EQ(read.out, "v\n");
  EXPECT_EQ(read.err, "(ttl 30d)\n");
  EXPECT_EQ(Baton({"scan"}).out, "k v ttl 30d\n");
  EXPECT_TRUE(Contains(Baton({"put", "k", "w", "if", "absent"}).err, ", ttl 30d)"));
}

TEST_F(Shell, WatchCarriesOnFromAScanUntilCtrlC) {
  Given({{"w/before", ""}});
  const std::string scanned = Answer({"scan", "prefix", "w/"})["version"];
  const std::string first = Answer({"put", "w/a", "\xff"})["version"];
  Process watch(CommandLine({"--json", "watch", "prefix", "w/", "after", scanned}));
  ASSERT_EQ(Script("put other 1\ndel w/a\nput w/b 2 ttl 1ms\n").exit, 0);
  ASSERT_TRUE(Eventually([&] { return std::ranges::count(watch.out(), '\n') == 4; }));
  watch.Signal(SIGINT);
  const Transcript ended{watch.Wait(), watch.out()};
  EXPECT_EQ(ended.exit, 0);

  std::vector<Json> events = ended.Lines();
  ASSERT_EQ(events.size(), 4);
  events[0].erase("history");  // It is random.
  EXPECT_EQ(events[0].erase("time"), 1);
  EXPECT_EQ(events[0], (Json{{"ok", true},
                             {"event", "put"},
                             {"key", "w/a"},
                             {"value_base64", "/w=="},
                             {"version", first},
                             {"writer", "shell"},
                             {"created", first},
                             {"writes", 1}}));
  EXPECT_EQ(events[1]["event"], "delete");
  EXPECT_FALSE(events[1].contains("value"));
  EXPECT_TRUE(events[2].contains("expires_at"));
  EXPECT_EQ(events[3]["event"], "expire");
  EXPECT_EQ(events[3]["key"], "w/b");
}

TEST_F(Shell, WatchTakesOneKeyAndALimitThatKeepsTransactionsWhole) {
  const std::string start = Answer({"put", "start", ""})["version"];
  Given({{"k2", "1"}, {"k3", "1"}});
  const std::string last = Answer({"put", "k", "2"})["version"];
  const Transcript one = Baton({"watch", "k", "after", start, "limit", "1"});
  EXPECT_EQ(one.out, "put k 2 (version " + last + ")\n");
  EXPECT_EQ(one.exit, 0);
  EXPECT_EQ(Script("watch after " + start + " limit 1\n").Codes(), "ok ok");
  EXPECT_EQ(Answer({"watch", "after", "99999999999999"})["code"], "HISTORY_GONE");
}

}  // namespace
}  // namespace baton
