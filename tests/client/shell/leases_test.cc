// Leases and delayed keys, as the shell spells them, exports them and imports them.

#include "base/time_text.h"
#include "tests/client/shell/shell_test.h"

namespace baton {
namespace {

class ShellLeases : public Shell {
 protected:
  // The keys that a worker could claim now.
  Strings Ready() const {
    const std::vector<Json> lines =
        Script("begin\nscan for update skip locked\nrollback\n").Lines();
    Strings keys;
    for (const Json& item : lines.at(1).at("items")) keys.push_back(item["key"]);
    return keys;
  }

  const Json granted_ = Answer({"lease", "grant", "1h"});
  const std::string id_ = granted_.at("lease");
};

TEST_F(ShellLeases, ALeaseHoldsItsKeysUntilItIsRevoked) {
  EXPECT_EQ(granted_, (Json{{"ok", true}, {"lease", id_}, {"ttl_ms", 3'600'000}}));
  const std::string leased = " v lease " + id_ + '\n';
  ASSERT_EQ(Script("put a" + leased + "begin\nput b" + leased + "commit\nbatch\nput c" + leased +
                   "commit\nput plain v\n")
                .exit,
            0);
  EXPECT_EQ(Answer({"get", "a"})["lease"], id_);
  EXPECT_EQ(Answer({"scan"})["items"][1]["lease"], id_);
  EXPECT_EQ(Script("batch\nget c\ncommit\n").Lines().at(2)["results"][0]["lease"], id_);
  EXPECT_EQ(Answer({"lease", "renew", id_}), granted_);

  const Json shown = Answer({"lease", "show", id_});
  EXPECT_EQ(shown["keys"], Json::array({"a", "b", "c"}));
  EXPECT_EQ(shown["key_count"], 3);
  EXPECT_GT(shown["left_ms"], 0);
  const Json listed = Answer({"leases"})["leases"];
  ASSERT_EQ(listed.size(), 1);
  EXPECT_EQ(listed[0]["lease"], id_);
  EXPECT_EQ(listed[0]["key_count"], 3);

  const Json revoked = Answer({"lease", "revoke", id_});
  EXPECT_EQ(Answer({"history", "b"})["items"][0]["version"], revoked["version"]);
  EXPECT_EQ(KeysOf(client_.Scan({})), Strings{"plain"});
  EXPECT_EQ(Baton({"leases"}).out, "(no leases)\n");
}

TEST_F(ShellLeases, AnEndedLeaseIsAFailedCondition) {
  ASSERT_EQ(Baton({"lease", "revoke", id_}).exit, 0);
  for (const char* const action : {"renew", "revoke", "show"}) {
    EXPECT_EQ(Answer({"lease", action, id_})["code"], "CONDITION_FAILED") << action;
  }
  const auto refusal = Answer({"put", "k", "v", "lease", id_});
  EXPECT_EQ(refusal["code"], "CONDITION_FAILED");
  EXPECT_FALSE(refusal.contains("value")) << "it says nothing of the key";
  for (const char* const start : {"begin", "batch"}) {
    EXPECT_EQ(Script(start + ("\nput k v lease " + id_) + "\ncommit\n").Codes(),
              "ok ok CONDITION_FAILED")
        << start;
  }
  EXPECT_EQ(ValueOf("k"), kAbsent);
}

TEST_F(ShellLeases, TextKeepsALeaseApartFromTheValue) {
  const Transcript grant = Baton({"lease", "grant", "2h"});
  const std::string id = std::to_string(std::stoull(grant.out));
  EXPECT_EQ(grant.out, id + '\n');
  EXPECT_EQ(grant.err, "(ttl 2h)\n");
  ASSERT_EQ(Baton({"put", "a key", "v", "lease", id}).exit, 0);
  const Transcript read = Baton({"get", "a key"});
  EXPECT_EQ(read.out, "v\n");
  EXPECT_EQ(read.err, "(lease " + id + ")\n");
  EXPECT_EQ(Baton({"scan"}).out, "\"a key\" v lease " + id + '\n');
  EXPECT_EQ(Baton({"lease", "renew", id}).out, "OK (ttl 2h)\n");
  EXPECT_TRUE(Contains(Baton({"lease", "show", id}).out, " left, 1 key)\n\"a key\"\n"));
  EXPECT_TRUE(Contains(Baton({"leases"}).out, '\n' + id + ' '));
}

TEST_F(ShellLeases, OnlySkipLockedPassesOverADelayedKey) {
  const std::string script = R"(
    put a v delay 1h
    begin
    put b v delay 1h
    commit
    batch
    put c v delay 1h
    commit
    put now v delay 0s
    put soon v delay 1ms)";
  ASSERT_EQ(Script(script).exit, 0);
  EXPECT_TRUE(Eventually([&] { return Ready() == Strings{"now", "soon"}; }));
  const std::string until = Answer({"get", "a"})["delayed_until"];
  EXPECT_EQ(Baton({"scan", "limit", "1"}).out, "a v delayed until " + until + '\n');
}

TEST_F(ShellLeases, ImportNeverMakesALeasedKeyLastForEver) {
  for (const char* const name : {"all.jsonl", "all.csv"}) {
    ASSERT_EQ(Script("put held v lease " + id_ + "\nput plain v\n").exit, 0);
    const Transcript exported = Baton({"export", PathOf(name)});
    EXPECT_TRUE(exported.out.starts_with("OK (2 keys"));
    EXPECT_EQ(exported.err, "note: keys with a lease, which `import` will leave out: 1\n");
    EXPECT_TRUE(Contains(ReadFile(name), "lease " + id_));

    ASSERT_OK(client_.Clear({}));
    EXPECT_EQ(Answer({"import", PathOf(name), "check", "only"})["leased"], 1);
    const Json imported = Answer({"import", PathOf(name)});
    EXPECT_EQ(imported["leased"], 1);
    EXPECT_EQ(imported["notes"],
              Json::array({"rows left out because their key belonged to a lease: 1"}));
    EXPECT_EQ(KeysOf(client_.Scan({})), Strings{"plain"});
  }
}

TEST_F(ShellLeases, JsonLinesKeepsADelayAndCsvSaysThatItCannot) {
  ASSERT_EQ(Baton({"put", "job", "v", "delay", "1h"}).exit, 0);
  const auto due = [this] {
    return Must(ParseTime(Answer({"get", "job"})["delayed_until"].get<std::string>()));
  };
  const UnixMillis before = due();
  EXPECT_EQ(Answer({"export", PathOf("f.csv")})["notes"],
            Json::array({"keys written without their delay, which only jsonl keeps: 1"}));
  EXPECT_FALSE(Answer({"export", PathOf("f.jsonl")}).contains("notes"));

  ASSERT_OK(client_.Clear({}));
  const std::string over = R"({"key":"over","value":"","delayed_until":"2001-01-01T00:00:00Z"})";
  EXPECT_EQ(Answer({"import", "-"}, ReadFile("f.jsonl") + over)["count"], 2);
  EXPECT_EQ(Ready(), Strings{"over"});
  EXPECT_GE(due(), before);
  EXPECT_LT(due(), before + 600'000);

  const std::string never = R"({"key":"k","value":"","delayed_until":"9999-01-01T00:00:00Z"})";
  EXPECT_EQ(Answer({"import", "-"}, never)["code"], "OUT_OF_RANGE");
}

}  // namespace
}  // namespace baton
