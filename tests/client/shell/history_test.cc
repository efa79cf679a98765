// Reads of the past, the history and compaction, as the shell spells them.

#include <algorithm>

#include "base/time_text.h"
#include "tests/client/shell/shell_test.h"

namespace baton {
namespace {

class ShellHistory : public Shell {
 protected:
  // Gives the commit's version.
  std::string WriteAs(const std::string& writer, Strings words) const {
    words.insert(words.begin(), {"--label", writer});
    return Answer(std::move(words))["version"];
  }

  // The versions of the changes that `history` lists.
  Strings Listed(Strings words) const {
    words.insert(words.begin(), "history");
    const Json answer = Answer(std::move(words));
    Strings versions;
    for (const Json& item : answer.at("items")) versions.push_back(item["version"]);
    return versions;
  }

  const std::string created_ = WriteAs("shop", {"put", "a", "7"});
  const std::string other_ = WriteAs("shop", {"put", "b", "\xff"});
  const std::string changed_ = WriteAs("deploy", {"put", "a", "12"});
  const std::string deleted_ = WriteAs("deploy", {"del", "b"});
};

TEST_F(ShellHistory, EveryReadTakesAVersion) {
  EXPECT_EQ(Baton({"get", "a", "at", other_}).out, "7\n");
  EXPECT_EQ(Baton({"get", "b", "at", created_}).out, "(absent)\n");
  EXPECT_EQ(Baton({"scan", "at", other_, "reverse"}).out, "b \"\\xff\"\na 7\n");
  EXPECT_EQ(Answer({"count", "at", other_}),
            (Json{{"ok", true}, {"count", 2}, {"version", other_}}));
  EXPECT_EQ(Answer({"export", PathOf("old.jsonl"), "to", "b", "at", other_})["version"], other_);
  EXPECT_EQ(ReadFile("old.jsonl"), "{\"key\":\"a\",\"value\":\"7\"}\n");
  EXPECT_EQ(Baton({"get", "b", "at", other_, "to", "file", "-"}).out, "\xff");

  const std::vector<Json> lines =
      Script("begin read only at " + other_ + "\nget a\ncount\ncommit\n").Lines();
  EXPECT_EQ(lines.at(0)["version"], other_);
  EXPECT_EQ(lines.at(1)["value"], "7");
  EXPECT_EQ(lines.at(2)["count"], 2);
  EXPECT_EQ(lines.at(3)["version"], other_);
}

TEST_F(ShellHistory, AReadTakesATime) {
  const std::string then = Answer({"history", "a", "limit", "1"})["items"][0]["time"];
  ASSERT_TRUE(Eventually([&] {
    WriteAs("clock", {"put", "tick", ""});
    return Answer({"history", "tick", "limit", "1"})["items"][0]["time"] != then;
  }));
  WriteAs("shop", {"put", "a", "later"});
  EXPECT_EQ(Baton({"get", "a", "at", then}).out, "12\n");
  EXPECT_EQ(Baton({"get", "a", "at", "0s", "ago"}).out, "later\n");
}

TEST_F(ShellHistory, TheFutureIsRefusedAndLeavesNoFile) {
  const std::string future = std::to_string(std::stoull(deleted_) + 1'000'000'000);
  EXPECT_EQ(Answer({"get", "a", "at", future})["code"], "OUT_OF_RANGE");
  EXPECT_EQ(Answer({"scan", "at", "2999-01-01T00:00:00Z"})["code"], "OUT_OF_RANGE");
  EXPECT_EQ(Answer({"compact", future})["code"], "OUT_OF_RANGE");
  EXPECT_EQ(Answer({"export", PathOf("f"), "at", future})["code"], "OUT_OF_RANGE");
  EXPECT_EQ(Files(), Strings{});
  EXPECT_EQ(Script("begin read only at " + future + "\nget a\nrollback\n").Codes(),
            "OUT_OF_RANGE ABORTED ok");
}

TEST_F(ShellHistory, AChangeHasItsTimeWriterAndPreviousValue) {
  const Json items = Answer({"history", "a"})["items"];
  ASSERT_EQ(items.size(), 2);
  const std::string later = items[0]["time"];
  const std::string earlier = items[1]["time"];
  EXPECT_LE(Must(ParseTime(earlier)), Must(ParseTime(later)));
  EXPECT_EQ(items[0], (Json{{"key", "a"},
                            {"kind", "put"},
                            {"value", "12"},
                            {"previous", "7"},
                            {"previous_version", created_},
                            {"version", changed_},
                            {"time", later},
                            {"writer", "deploy"},
                            {"created", created_},
                            {"writes", 2}}));
  EXPECT_EQ(items[1].at("previous"), nullptr);
  EXPECT_EQ(Baton({"history", "a"}).out, "put a 12 was 7 (version " + changed_ + " at " + later +
                                             " by deploy)\n" + "put a 7 was (absent) (version " +
                                             created_ + " at " + earlier + " by shop)\n");

  const Json gone = Answer({"history", "b"})["items"][0];
  EXPECT_EQ(gone["kind"], "delete");
  EXPECT_EQ(gone["previous_base64"], "/w==");
  EXPECT_FALSE(gone.contains("value"));
}

TEST_F(ShellHistory, ClausesChooseTheChanges) {
  EXPECT_EQ(Listed({}), (Strings{created_, other_, changed_, deleted_}));
  EXPECT_EQ(Listed({"from", "b"}), (Strings{other_, deleted_}));
  EXPECT_EQ(Listed({"by", "deploy"}), (Strings{changed_, deleted_}));
  EXPECT_EQ(Listed({"after", created_, "until", changed_}), (Strings{other_, changed_}));
  EXPECT_EQ(Listed({"limit", "1"}), Strings{created_});
  EXPECT_EQ(Listed({"a", "limit", "1"}), Strings{changed_});
  EXPECT_EQ(Listed({"a", "by", "shop"}), Strings{created_});
  EXPECT_EQ(Listed({"none"}), Strings{});
  EXPECT_EQ(Baton({"history", "none"}).out, "(no changes)\n");
}

TEST_F(ShellHistory, AWriterCannotForgeALine) {
  WriteAs("x)\nput \x1b[2J", {"put", "c", "1"});
  const std::string text = Baton({"history", "c"}).out;
  EXPECT_EQ(text.find_first_of("\n\x1b"), text.size() - 1) << text;
  const std::string writer = Answer({"history", "c"})["items"][0]["writer"];
  EXPECT_EQ(Listed({"by", writer}).size(), 1);
}

TEST_F(ShellHistory, ALongListIsWhole) {
  std::vector<std::pair<std::string, std::string>> entries(2000);
  for (std::size_t i = 0; i < entries.size(); ++i) entries[i].first = Numbered("k/", i);
  Given(entries);
  const std::string text = Baton({"history", "prefix", "k/"}).out;
  EXPECT_EQ(std::ranges::count(text, '\n'), 2000);
  EXPECT_TRUE(Contains(text, "put " + entries.back().first));
}

TEST_F(ShellHistory, AWatchGivesPreviousValuesOnRequest) {
  Strings watch = {"watch", "a", "after", other_, "limit", "1"};
  const Json plain = Answer(watch);
  EXPECT_EQ(plain["writer"], "deploy");
  EXPECT_FALSE(plain.contains("previous"));
  EXPECT_EQ(Baton(watch).out, "put a 12 (version " + changed_ + ")\n");

  watch.insert(watch.end(), {"with", "previous"});
  EXPECT_EQ(Answer(watch)["previous"], "7");
  EXPECT_EQ(Baton(watch).out, Baton({"history", "a", "limit", "1"}).out);
}

TEST_F(ShellHistory, CompactDropsWhatCameBeforeAVersion) {
  EXPECT_EQ(Answer({"compact", changed_}), (Json{{"ok", true}, {"floor", changed_}}));
  EXPECT_EQ(Answer({"get", "a", "at", other_})["code"], "HISTORY_GONE");
  EXPECT_EQ(Answer({"history", "after", created_})["code"], "HISTORY_GONE");
  EXPECT_EQ(Baton({"count", "at", changed_}).out, "2\n");
  EXPECT_EQ(Baton({"compact", created_}).out,
            "OK (the history starts at version " + changed_ + ")\n");
}

}  // namespace
}  // namespace baton
