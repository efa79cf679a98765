// The `baton` program: what it prints, and how it exits.

#include <algorithm>
#include <csignal>

#include "base/units.h"
#include "tests/client/shell/shell_test.h"

namespace baton {
namespace {

TEST_F(Shell, CommandPrintsItsAnswer) {
  EXPECT_TRUE(Baton({"put", "k", "two words"}).out.starts_with("OK (version "));
  EXPECT_EQ(Baton({"GET", "k"}).out, "\"two words\"\n");
  EXPECT_EQ(Baton({"add", "n", "-5"}).out, "-5\n");
  EXPECT_EQ(Baton({"scan"}).out, "k \"two words\"\nn -5\n");
  const Transcript absent = Baton({"get", "none"});
  EXPECT_EQ(absent.out, "(absent)\n");
  EXPECT_EQ(absent.exit, 0);
}

TEST_F(Shell, FailuresGoToStandardErrorAndSetTheExitCode) {
  const Transcript failed = Baton({"add", "n", "-1", "min", "0"});
  EXPECT_EQ(failed.exit, 1);
  EXPECT_EQ(failed.out, "");
  EXPECT_TRUE(failed.err.starts_with("CONDITION_FAILED: ")) << failed.err;
  EXPECT_EQ(Baton({"--no-such-flag"}).exit, 2);
  server_.Stop();
  const Transcript away = Baton({"--json", "put", "k", "v"});
  EXPECT_EQ(away.Codes(), "UNAVAILABLE");
  EXPECT_NE(away.out.find(server_.address()), std::string::npos);
  EXPECT_EQ(Baton({"help"}).exit, 0);
}

TEST_F(Shell, JsonHasOneLineForEachCommand) {
  const std::string script = R"(
    # Neither this line nor a blank one is a command.
    put a 1
    get a
    get none
    add a 11
    put a 2 if absent
    put "\xff" "\xfe\xfd"
    scan from b
    count
    clear all)";
  const std::vector<Json> lines = Script(script).Lines();
  ASSERT_EQ(lines.size(), 9);
  EXPECT_EQ(lines[1], (Json{{"ok", true},
                            {"value", "1"},
                            {"version", lines[0]["version"]},
                            {"created", lines[0]["version"]},
                            {"writes", 1}}));
  EXPECT_EQ(lines[2], (Json{{"ok", true}, {"value", nullptr}}));
  EXPECT_EQ(lines[3]["value"], "12");
  EXPECT_EQ(lines[4]["code"], "CONDITION_FAILED");
  EXPECT_EQ(lines[4]["value"], "12");
  EXPECT_EQ(lines[4]["keys"], Json::array({"a"}));
  EXPECT_EQ(lines[6]["items"][0], (Json{{"key_base64", "/w=="},
                                        {"value_base64", "/v0="},
                                        {"version", lines[5]["version"]},
                                        {"created", lines[5]["version"]},
                                        {"writes", 1}}));
  EXPECT_EQ(lines[7]["count"], 2);
  EXPECT_EQ(lines[8]["count"], 2);
  EXPECT_EQ(Script("ping\nstatus\nlocks\ntransactions\nwaits\nhelp\ncancel 12345\n").Codes(),
            "ok ok ok ok ok ok INVALID_ARGUMENT");
}

TEST_F(Shell, WordsAreTheSameBytesAsArgumentsAndInScripts) {
  for (const std::string value : {"-x", "--json", "--", "it's \"so\"", "a\nb", "a\\n", "#", ""}) {
    ASSERT_EQ(Baton({"put", "argument", value}).exit, 0);
    EXPECT_EQ(ValueOf("argument"), value);
    ASSERT_EQ(Baton({}, "put pasted " + Baton({"get", "argument"}).out).exit, 0);
    EXPECT_EQ(ValueOf("pasted"), value);
  }
}

TEST_F(Shell, ScriptFromWindowsRuns) {
  EXPECT_EQ(Script("\xef\xbb\xbfput a 1\r\n\r\nput b \"2\"\r\n").Codes(), "ok ok");
  EXPECT_EQ(ValueOf("a") + ValueOf("b"), "12");
  EXPECT_NE(Baton({}, std::string("\xff\xfep\0", 4)).err.find("UTF-16"), std::string::npos);
}

TEST_F(Shell, ScriptNeverStoresOtherTextThanWasMeant) {
  EXPECT_TRUE(Contains(Baton({}, R"(put u {"name":"ada"})").err, "around the whole word"));
  EXPECT_TRUE(Contains(Baton({}, "# Zo\xeb\nput u Zo\xeb\n").err, "line 2: INVALID_ARGUMENT"));
  EXPECT_EQ(ValueOf("u"), kAbsent);
  EXPECT_EQ(Baton({}, R"(put u '{"name":"ada"}')").exit, 0);
  EXPECT_EQ(ValueOf("u"), R"({"name":"ada"})");
}

TEST_F(Shell, ScriptStopsAtItsFirstErrorUnlessToldToGoOn) {
  const std::string script = "put a 1\nnonsense\nput b 1\n";
  const Transcript stopped = Baton({}, script);
  EXPECT_EQ(stopped.exit, 1);
  EXPECT_TRUE(stopped.err.starts_with("line 2: INVALID_ARGUMENT")) << stopped.err;
  EXPECT_EQ(ValueOf("b"), kAbsent);
  EXPECT_EQ(Baton({"--keep-going"}, script).exit, 1);
  EXPECT_EQ(ValueOf("b"), "1");
}

TEST_F(Shell, OpenTransactionIsRolledBackWithAWarning) {
  const Transcript left_open = Baton({}, "begin\nput k v\n");
  EXPECT_EQ(left_open.exit, 0);
  EXPECT_NE(left_open.err.find("rolled back"), std::string::npos);
  EXPECT_EQ(ValueOf("k"), kAbsent);
}

TEST_F(Shell, RestOfAScriptNeverCommitsAlone) {
  for (const std::string start : {"begin\nput '' v",
                                  "begin\nptu a 1",
                                  "begin\nput a \"open",
                                  "begin\nbegin",
                                  "begin\nput a 1 id x",
                                  "begin\nclear all batched",
                                  "ping\nbegin sideways",
                                  "ping\nbegin lock ''",
                                  "ping\nbegin lock \"open",
                                  "ping\nbatch oops",
                                  "batch\nscan",
                                  "begin\nwatch",
                                  "begin\nimport f",
                                  "batch\nbackup f",
                                  "batch\nget k to file f",
                                  "begin\nget k at 1s ago",
                                  "batch\nget k at 1s ago",
                                  "begin\ncount at 1s ago",
                                  "ping\nbegin at 1s ago",
                                  "begin\nhistory k",
                                  "begin\nlease grant 1h",
                                  "batch\nlease revoke 1",
                                  "begin\ncompact 1"}) {
    EXPECT_EQ(Script(start + "\nput k v\nping\ncommit\nping\n").Codes(),
              "ok INVALID_ARGUMENT ABORTED ABORTED ABORTED ok")
        << start;
    EXPECT_EQ(Must(client_.Count({})).count, 0) << start;
  }
}

TEST_F(Shell, RollbackToRevivesATransaction) {
  const std::string oversized = "put b " + std::string(9 * kMiB, 'v');
  for (const std::string& failing : Strings{"put a 2 if absent", "typo", oversized}) {
    const std::string codes = Script("begin\nput a 1\nsavepoint s\nput b 1\n" + failing +
                                     "\nget a\nrollback to other\nrollback to s\nput c 1\ncommit\n")
                                  .Codes();
    EXPECT_TRUE(codes.ends_with(" ok ok ok")) << codes;
    EXPECT_EQ(KeysOf(client_.Scan({})), (Strings{"a", "c"}));
    ASSERT_OK(client_.Clear({}));
  }
}

TEST_F(Shell, BatchIsOneApply) {
  const std::string script =
      "batch id once\nadd next 1\nput log/ entry suffix next\nget none\ncommit\n";
  const Json first = Script(script).Lines().at(4);
  EXPECT_EQ(first["results"][0]["value"], "1");
  EXPECT_EQ(first["results"][1]["key"], Numbered("log/", 1));
  EXPECT_EQ(first["results"][2], (Json{{"value", nullptr}}));
  const Json repeat = Script(script).Lines().at(4);
  EXPECT_EQ(repeat["replayed"], true);
  EXPECT_EQ(repeat["results"], first["results"]);
  EXPECT_EQ(Script("batch\nput k v\nadd next 1 max 1\ncommit\n").Codes(),
            "ok ok ok CONDITION_FAILED");
  EXPECT_EQ(ValueOf("k"), kAbsent);
}

TEST_F(Shell, ClearTakesBatchedAndAnId) {
  client::Transaction load = client_.Begin();
  for (int i = 0; i < 4500; ++i) load.Put(Numbered("k/", i), "");
  load.Put("other", "");
  ASSERT_OK(load.Commit());
  EXPECT_EQ(Baton({"clear"}).exit, 1);
  EXPECT_EQ(Baton({"clear", "prefix", "k/", "batched"}).out, "4500\n");
  EXPECT_EQ(Baton({"clear", "all", "id", "once"}).out, "1\n");
  Given({{"later", ""}});
  EXPECT_EQ(Baton({"clear", "all", "id", "once"}).exit, 0);
  EXPECT_EQ(KeysOf(client_.Scan({})), Strings{"later"});
}

TEST_F(Shell, ClearLeavesABoundOpenInEveryForm) {
  for (const std::string script :
       {"clear from b\nclear all\n", "clear from b batched\nclear all batched\n",
        "clear from b id 1\nclear all id 2\n", "begin strict\nclear from b\nclear all\ncommit\n"}) {
    Given({{"a", ""}, {"b", ""}, {"c", ""}});
    EXPECT_TRUE(Contains(Baton({}, script).out, "2\n1\n")) << script;
    EXPECT_EQ(Must(client_.Count({})).count, 0) << script;
  }
}

TEST_F(Shell, AnswersEachLineAsItComesAndNeverResumesALostTransaction) {
  Process shell(CommandLine({"--json", "--keep-going", "--label", "night\njob"}));
  shell.Write("begin\nsavepoint s\n");
  ASSERT_TRUE(Eventually([&] { return std::ranges::count(shell.out(), '\n') == 2; }));
  EXPECT_EQ(Must(client_.admin().Transactions()).transactions.at(0).client, "night%0Ajob");
  server_.Kill();
  StartServer();
  shell.Write("put a 1\nrollback to s\nput b 1\ncommit\nput c 1\n");
  shell.CloseInput();
  const Transcript transcript{shell.Wait(), shell.out()};
  EXPECT_EQ(transcript.Codes(), "ok ok UNAVAILABLE UNAVAILABLE ABORTED ABORTED ok");
  EXPECT_EQ(KeysOf(client_.Scan({})), Strings{"c"});
}

TEST_F(Shell, TimingIsGivenOnRequest) {
  const std::vector<Json> lines = Script("ping\ntiming\nping\ntiming off\nping\n").Lines();
  for (int i = 0; i < 5; ++i) EXPECT_EQ(lines.at(i).contains("elapsed_us"), i == 1 || i == 2) << i;
  const Transcript timed = Baton({"--timing", "count"});
  EXPECT_EQ(timed.out, "0\n");
  EXPECT_TRUE(timed.err.starts_with("(took ")) << timed.err;
}

TEST_F(Shell, HelpGivesExamplesAndQuitEndsAScript) {
  EXPECT_TRUE(
      Contains(Baton({"help", "add"}).out, "Examples:\n    add stock/42 -1 min 0\n    add"));
  EXPECT_EQ(Script("ping\nquit\nput k v\n").Codes(), "ok ok");
}

TEST_F(Shell, CtrlCEndsAScriptEvenIfItWouldKeepGoing) {
  const client::Transaction holder = Holding("held");
  Process shell(CommandLine({"--keep-going"}));
  shell.Write("put held v\nput next v\n");
  AwaitLockWaiters(1);
  shell.Signal(SIGINT);
  EXPECT_EQ(shell.Wait(), -SIGINT);
  EXPECT_EQ(Must(client_.Count({})).count, 0);
}

TEST_F(Shell, PromptWorksWithItsOutputRedirected) {
  const client::Transaction holder = Holding("held");
  Process shell(CommandLine({}), {.terminal = true});
  shell.Write("put held v\n");
  AwaitLockWaiters(1);
  shell.Signal(SIGINT);
  AwaitLockWaiters(0);
  shell.Write("begin\nptu k v\nput k v\ncommit\n\x04");
  EXPECT_EQ(shell.Wait(), 0);
  EXPECT_NE(shell.err().find("baton (txn)> INVALID_ARGUMENT"), std::string::npos) << shell.err();
  EXPECT_EQ(KeysOf(client_.Scan({})), Strings{"k"});
}

// The lock on the last key holds the scan up, with its first pages read.
TEST_F(Shell, LongScanIsPrintedAsItComes) {
  std::vector<std::pair<std::string, std::string>> entries;
  std::string listing;
  for (int i = 0; i < 4000; ++i) {
    const auto& [key, value] = entries.emplace_back(Numbered("k", i), std::string(1000, 'v'));
    listing.append(key).append(" ").append(value).append("\n");
  }
  Given(entries);
  client::Transaction holder = Holding(entries.back().first);
  Process shell(CommandLine({}));
  shell.Write("begin read committed\nscan for update\ncommit\n");
  shell.CloseInput();
  AwaitLockWaiters(1);
  EXPECT_TRUE(Contains(shell.out(), entries.front().first));
  ASSERT_OK(holder.Rollback());
  EXPECT_EQ(shell.Wait(), 0);
  EXPECT_TRUE(shell.out().starts_with("OK\n" + listing + "OK"));
  EXPECT_TRUE(Baton({"scan", "limit", "2000"}).out == listing.substr(0, listing.size() / 2));
  EXPECT_EQ(Answer({"scan", "keys", "only"})["items"].size(), 4000);
}

}  // namespace
}  // namespace baton
