// `mget`, `usage`, `id`, results, appended versions and --timeout, as the shell spells them.

#include <fmt/format.h>

#include <future>

#include "base/key_suffix.h"
#include "tests/client/shell/shell_test.h"

namespace baton {
namespace {

using ShellApplications = Shell;

TEST_F(ShellApplications, MGetHasANullForAnAbsentKey) {
  Given({{"a", "1"}, {"at", "two words"}});
  EXPECT_EQ(Baton({"mget", "at", "b", "a"}).out, "at \"two words\"\nb (absent)\na 1\n");
  const std::vector<Json> lines = Script("mget a b\nbegin\nput b own\nmget b\nrollback\n").Lines();
  EXPECT_EQ(lines.at(0)["items"][0]["value"], "1");
  EXPECT_EQ(lines.at(0)["items"][1], (Json{{"key", "b"}, {"value", nullptr}}));
  EXPECT_EQ(lines.at(3)["items"], Json::array({{{"key", "b"}, {"value", "own"}}}));
  EXPECT_EQ(Script("mget\nbatch\nmget a\n").Codes(), "INVALID_ARGUMENT ok INVALID_ARGUMENT");
}

TEST_F(ShellApplications, RepeatGetsTheResultBack) {
  for (const std::string start : {"begin", "batch"}) {
    const auto pay = [&](const std::string& fingerprint, const std::string& result) {
      return Script(fmt::format("{0} id {0} fingerprint {1} keep 2h\nadd n 1\ncommit result {2}\n",
                                start, fingerprint, result));
    };
    EXPECT_EQ(Answer({"id", start}), (Json{{"ok", true}, {"stored", false}}));
    const Json first = pay("one", "first").Lines().at(2);
    const Json repeat = pay("one", "second").Lines().at(2);
    EXPECT_EQ(repeat["replayed"], true);
    EXPECT_EQ(repeat["result"], "first");
    EXPECT_TRUE(Contains(pay("two", "third").out, "a different request"));

    const Json stored = Answer({"id", start});
    EXPECT_EQ(stored["stored"], true);
    EXPECT_EQ(stored["result"], "first");
    EXPECT_EQ(stored["version"], first["version"]);
    EXPECT_NEAR(stored["ttl_ms"].get<double>(), 7'000'000, 200'000);
    EXPECT_TRUE(Contains(Baton({"id", start}).out, ", result first, ttl 2h)"));
  }
  EXPECT_EQ(Script("begin\nadd n 1\ncommit result lost\n").Codes(), "ok ok INVALID_ARGUMENT");
  EXPECT_EQ(ValueOf("n"), "2");
}

TEST_F(ShellApplications, PutShowsTheKeyThatItHasMade) {
  const Json alone = Answer({"put", "job/", "a", "append", "version"});
  const auto key_of = [](const Json& commit) {
    return VersionedKey("job/", std::stoull(commit.at("version").get<std::string>()));
  };
  EXPECT_EQ(alone["key"], key_of(alone));
  const Json commit = Script("begin\nput job/ b append version\ncommit\n").Lines().at(2);
  const Json batch = Script("batch\nput job/ c append version\ncommit\n").Lines().at(2);
  EXPECT_EQ(batch["results"][0]["key"], key_of(batch));
  EXPECT_EQ(KeysOf(client_.Scan({})), (Strings{key_of(alone), key_of(commit), key_of(batch)}));
}

TEST_F(ShellApplications, UsageListsPrefixesAndTheirTotal) {
  EXPECT_EQ(Baton({"usage"}).out, "(no keys)\n");
  Given({{"a/1/x", "v"}, {"a/2/x", "v"}, {"b/1", "value"}});
  const Json usage = Answer({"usage"});
  EXPECT_EQ(usage["items"][0]["prefix"], "a/");
  EXPECT_EQ(usage["items"][0]["keys"], 2);
  EXPECT_EQ(usage["items"][1]["bytes"], 8);
  EXPECT_EQ(usage["bytes"], 20);
  EXPECT_EQ(Answer({"usage", "prefix", "a/"})["items"][1]["prefix"], "a/2/");
  EXPECT_EQ(Answer({"usage", "depth", "2"})["items"].size(), 3);
  EXPECT_TRUE(Contains(Baton({"usage"}).out, "(total)"));
}

TEST_F(ShellApplications, TimeoutWaitsOutARestart) {
  server_.Kill();
  auto waiting = std::async([this] { return Baton({"--timeout", "1h", "add", "n", "1"}); });
  EXPECT_TRUE(Contains(Baton({"--timeout", "400ms", "ping"}).err, "could not connect"));
  server_.Start();
  EXPECT_EQ(waiting.get().out, "1\n");
  EXPECT_TRUE(Contains(Baton({"--timeout", "soon", "ping"}).err, "--timeout"));
}

}  // namespace
}  // namespace baton
