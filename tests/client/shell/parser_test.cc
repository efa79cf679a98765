#include "client/shell/parser.h"

#include <gtest/gtest.h>

#include <random>
#include <sstream>

#include "client/shell/words.h"
#include "tests/support/assertions.h"
#include "tests/support/seed.h"

namespace baton::shell {
namespace {

using Words = std::vector<std::string>;
using namespace std::chrono_literals;

Result<Command> ParseLine(std::string_view line) { return Parse(Must(SplitWords(line))); }

TEST(ShellWords, QuotesGroupAndEscape) {
  EXPECT_EQ(Must(SplitWords(" a\t b  ")), (Words{"a", "b"}));
  EXPECT_EQ(Must(SplitWords(R"("a b" 'c\n' "" '{"a":1}' "it's" \n)")),
            (Words{"a b", R"(c\n)", "", R"({"a":1})", "it's", R"(\n)"}));
  EXPECT_EQ(Must(SplitWords(R"("\x00\xFf\n\t\"\\")")), Words{std::string("\0\xff\n\t\"\\", 6)});
}

TEST(ShellWords, OnlyAWholeLineIsAComment) {
  EXPECT_EQ(Must(SplitWords("  # it's nothing")), Words{});
  EXPECT_EQ(Must(SplitWords("put #k #v")), (Words{"put", "#k", "#v"}));
}

TEST(ShellWords, BrokenQuotingIsRefused) {
  for (const char* line : {"\"a", "'a", R"("a\")", R"("a\)", R"("\q")", R"("\x1")", R"("\x-1")"}) {
    EXPECT_ERROR(SplitWords(line), Code::kInvalidArgument) << line;
  }
}

TEST(ShellWords, AQuoteInsideAWordIsNeverDropped) {
  for (const std::string word : {R"({"name":"ada"})", R"({"name": "ada"})", R"(["a","b"])",
                                 R"("a":"b")", R"("{"a":1}")", "'it''s'", "O'Neil's", "5\""}) {
    EXPECT_ERROR(SplitWords("put k " + word), Code::kInvalidArgument, "around the whole word");
  }
}

TEST(ShellWords, WhateverIsSpelledReadsBack) {
  constexpr std::string_view kAwkward = " \t\r\n\"'\\#(x\xc3\xa9";
  std::mt19937_64 random(TestSeed());
  for (int round = 0; round < TestRounds(5000); ++round) {
    std::string bytes(random() % 6, '\0');
    for (char& byte : bytes) {
      byte = random() % 4 == 0 ? static_cast<char>(random()) : kAwkward[random() % kAwkward.size()];
    }
    ASSERT_EQ(Must(SplitWords(Spell(bytes))), Words{bytes});
  }
  EXPECT_EQ(Spell("plain/key"), "plain/key");
  EXPECT_EQ(Spell("(absent)"), "\"(absent)\"");
}

TEST(ShellParser, KeywordsIgnoreCaseAndCanBeData) {
  const Command put = Must(ParseLine("PUT If Absent IF ABSENT Id Id"));
  EXPECT_EQ(put.operation.key, "If");
  EXPECT_EQ(put.operation.value, "Absent");
  EXPECT_TRUE(put.operation.if_absent);
  EXPECT_EQ(put.idempotency_id, "Id");
  EXPECT_EQ(Must(ParseLine("scan prefix limit")).scan.range, KeyRange::Prefix("limit"));
}

TEST(ShellParser, WritesTakeTheirClauses) {
  EXPECT_EQ(Must(ParseLine("del k if version 18446744073709551615")).operation.if_version,
            UINT64_MAX);
  const Operation add = Must(ParseLine("add k -3 max +9 min -9")).operation;
  EXPECT_EQ(add.delta, -3);
  EXPECT_EQ(add.bounds.min, -9);
  EXPECT_EQ(add.bounds.max, 9);
  EXPECT_EQ(Must(ParseLine("put log/ v suffix next")).suffix_counter, "next");
}

TEST(ShellParser, LifetimesAreDurations) {
  EXPECT_EQ(Must(ParseLine("put k ttl ttl 2m if absent")).operation.ttl, 2min);
  EXPECT_EQ(Must(ParseLine("add k 1 ttl 200ms")).operation.ttl, 200ms);
  const Operation expire = Must(ParseLine("expire k NEVER if version 3")).operation;
  EXPECT_EQ(expire.kind, Operation::Kind::kExpire);
  EXPECT_EQ(expire.ttl, 0s);
  EXPECT_EQ(expire.if_version, 3);
  EXPECT_ERROR(ParseLine("put k v ttl 99999999999d"), Code::kOutOfRange);
}

TEST(ShellParser, FromIsAValueUnlessAFileFollows) {
  EXPECT_EQ(Must(ParseLine("put k from ttl 1s")).operation.value, "from");
  EXPECT_EQ(Must(ParseLine("put k from file ttl")).file, "ttl");
}

TEST(ShellParser, WatchTakesARangeOrOneKey) {
  EXPECT_EQ(Must(ParseLine("watch")).scan.range, KeyRange());
  EXPECT_EQ(Must(ParseLine("watch after 0 prefix p")).scan.range, KeyRange::Prefix("p"));
  EXPECT_EQ(Must(ParseLine("watch k after 7")).scan.range, KeyRange::Only("k"));
  EXPECT_EQ(Must(ParseLine("watch key after after 7")).scan.range, KeyRange::Only("after"));
  EXPECT_EQ(Must(ParseLine("watch k after 0")).after, 0);
  const Command resumed = Must(ParseLine("watch history after 7 history 18446744073709551615"));
  EXPECT_EQ(resumed.scan.range, KeyRange::Only("history"));
  EXPECT_EQ(resumed.history, UINT64_MAX);
}

TEST(ShellParser, ThePastIsAVersionATimeOrSoLongAgo) {
  EXPECT_EQ(Must(ParseLine("get k at 4096")).scan.at, When::Version(4096));
  EXPECT_EQ(Must(ParseLine("scan at 90s AGO limit 1")).scan.at, When::Ago(90s));
  EXPECT_EQ(Must(ParseLine("count at 1970-01-01T01:00:01.5+01:00")).scan.at, When::Time(1500));
  EXPECT_EQ(Must(ParseLine("export f prefix p at 0 as csv")).scan.at, When::Version(0));
  EXPECT_EQ(Must(ParseLine("begin read only at 1h ago")).begin.at, When::Ago(1h));
}

TEST(ShellParser, StaleIsForReadsThatTakeNoLocks) {
  EXPECT_TRUE(Must(ParseLine("get stale stale")).scan.stale);
  EXPECT_TRUE(Must(ParseLine("scan prefix p stale limit 1")).scan.stale);
  EXPECT_TRUE(Must(ParseLine("begin read only stale")).begin.stale);
  for (const char* line : {"get k stale for update", "scan for update stale", "begin stale"}) {
    EXPECT_ERROR(ParseLine(line), Code::kInvalidArgument, "stale") << line;
  }
}

TEST(ShellParser, ClusterChangesNameAMember) {
  const Command add = Must(ParseLine("cluster add d host:1"));
  EXPECT_EQ(add.verb, Verb::kClusterAdd);
  EXPECT_EQ(add.name, "d");
  EXPECT_EQ(add.address, "host:1");
  for (const char* line : {"cluster add d", "cluster remove", "cluster transfer ''", "cluster a"}) {
    EXPECT_ERROR(ParseLine(line), Code::kInvalidArgument, "usage: cluster") << line;
  }
}

TEST(ShellParser, HistoryTakesARangeOrOneKey) {
  const HistoryOptions key = Must(ParseLine("history k limit 3")).changes;
  EXPECT_EQ(key.key, "k");
  EXPECT_EQ(key.limit, 3);
  EXPECT_FALSE(key.after || key.until || key.writer);
  const HistoryOptions range =
      Must(ParseLine("history prefix p by '' after 1h ago until 5m ago")).changes;
  EXPECT_EQ(range.key, "");
  EXPECT_EQ(range.range, KeyRange::Prefix("p"));
  EXPECT_EQ(range.writer, "");
  EXPECT_EQ(range.after, When::Ago(1h));
  EXPECT_EQ(range.until, When::Ago(5min));
}

TEST(ShellParser, WordsForThePastAndForLeasesCanBeData) {
  for (const std::string word :
       {"at", "ago", "by", "until", "with", "previous", "lease", "delay"}) {
    EXPECT_EQ(Must(Parse(Words{"get", word})).operation.key, word);
    EXPECT_EQ(Must(Parse(Words{"put", word, word, "lease", "7"})).operation.value, word);
    EXPECT_EQ(Must(Parse(Words{"count", "prefix", word})).scan.range, KeyRange::Prefix(word));
    EXPECT_EQ(Must(Parse(Words{"watch", word, "limit", "1"})).scan.range, KeyRange::Only(word));
    EXPECT_EQ(Must(Parse(Words{"export", word})).file, word);
    EXPECT_EQ(Must(Parse(Words{"history", "key", word, "by", word})).changes.key, word);
  }
  EXPECT_EQ(Must(ParseLine("begin lock a at 5")).begin.lock_keys, (Words{"a", "at", "5"}));
  EXPECT_EQ(Must(ParseLine("watch with with previous")).scan.range, KeyRange::Only("with"));
}

TEST(ShellParser, EveryExampleInTheHelpIsACommand) {
  for (const Syntax& syntax : AllSyntax()) {
    std::istringstream examples{std::string(syntax.examples)};
    EXPECT_NE(syntax.examples.find(syntax.word), std::string_view::npos);
    for (std::string line; std::getline(examples, line);) EXPECT_OK(ParseLine(line)) << line;
  }
}

TEST(ShellParser, ReadsTakeTheirClauses) {
  EXPECT_EQ(Must(ParseLine("get k for update nowait")).locking, Locking::kNoWait);
  const ScanOptions scan =
      Must(ParseLine(
               "scan limit 2 prefix p from p5 reverse keys only for update skip locked wait 2s"))
          .scan;
  EXPECT_EQ(scan.range, (KeyRange{"p5", "q"}));
  EXPECT_EQ(scan.limit, 2);
  EXPECT_TRUE(scan.reverse && scan.keys_only);
  EXPECT_EQ(scan.locking, Locking::kSkipLocked);
  EXPECT_EQ(scan.wait, 2s);
}

TEST(ShellParser, BeginTakesItsOptionsAndLocksAllThatFollows) {
  const TransactionOptions begin =
      Must(ParseLine("begin read committed idle 5s id t lock a snapshot")).begin;
  EXPECT_EQ(begin.isolation, Isolation::kReadCommitted);
  EXPECT_EQ(begin.idle_timeout, 5s);
  EXPECT_EQ(begin.idempotency_id, "t");
  EXPECT_EQ(begin.lock_keys, (Words{"a", "snapshot"}));
  EXPECT_TRUE(Must(ParseLine("begin read only deferrable")).begin.deferrable);
  EXPECT_FALSE(begin.strict);
  EXPECT_TRUE(Must(ParseLine("begin serializable strict lock a")).begin.strict);
  EXPECT_EQ(Must(ParseLine("rollback to s")).verb, Verb::kRollbackTo);
}

TEST(ShellParser, ClearingEverythingNeedsTheWordAll) {
  for (const char* line : {"clear", "clear batched", "clear prefix ''", "clear from ''",
                           "clear prefix '' from b", "clear from '' to m"}) {
    EXPECT_ERROR(ParseLine(line), Code::kInvalidArgument, "`all`") << line;
  }
  EXPECT_TRUE(Must(ParseLine("clear all batched")).batched);
  EXPECT_ERROR(ParseLine("clear all prefix p"), Code::kInvalidArgument);
}

TEST(ShellParser, MistakesAreNamed) {
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"fetch k", "unknown command \"fetch\""},
      {"put k", "the value is missing; usage: put KEY VALUE"},
      {"put k two words", "unexpected \"words\""},
      {"put k v if absent if version 1", "only one `if`"},
      {"put k v id ''", "cannot be empty"},
      {"del k if absent", "unexpected \"if\""},
      {"add k 1.5", "not a whole number"},
      {"scan limit 0", "from 1"},
      {"scan limit 1 limit 2", "given twice"},
      {"scan to ''", "cannot be empty"},
      {"begin snapshot serializable", "one isolation level"},
      {"begin deferrable", "unexpected"},
      {"begin strict read only", "`strict` is only for"},
      {"begin snapshot strict", "`strict` is only for"},
      {"begin strict read committed", "`strict` is only for"},
      {"watch k history 7", "unexpected"},
      {"clear from b to ''", "cannot be empty"},
      {"export f as postgres", "or raw-csv"},
      {"begin idle 5", "not a duration"},
      {"begin lock", "missing"},
      {"commit now", "unexpected"},
      {"put k v ttl 0s", "cannot be 0"},
      {"expire k 0ms", "cannot be 0"},
      {"del k ttl 1s", "unexpected"},
      {"watch k prefix p", "unexpected"},
      {"export f as xml", "jsonl, csv"},
      {"import f encoding utf-8//ignore", "no slash"},
      {R"(backup "a\x00b")", "zero byte"},
      {"get k at", "the version or time is missing"},
      {"get k at ''", "not a version, a time"},
      {"get k at yesterday", "not a version, a time"},
      {"get k at -1", "not a version, a time"},
      {"get k at 18446744073709551616", "whole number"},
      {"get k at 5m", "needs `ago`"},
      {"get k at 5 ago", "not a duration"},
      {"get k at 2031-01-02T03:04:05", "no zone"},
      {"get k at 5 for update", "cannot be `for update`"},
      {"scan for update at 5", "cannot be `for update`"},
      {"clear all at 5", "unexpected"},
      {"begin at 5", "`read only`"},
      {"history ''", "cannot be empty"},
      {"history k prefix p", "unexpected"},
      {"history k by", "the writer is missing"},
      {"compact", "the version is missing"},
      {"compact 1h ago", "whole number"},
      {"lease", "grant, renew, revoke or show"},
      {"lease grnat 1s", "did you mean `grant`?"},
      {"lease grant 0s", "cannot be 0"},
      {"lease renew", "id is missing"},
      {"put k v lease 0", "from 1"},
      {"put k v lease 7 ttl 1s", "not both"},
      {"add k 1 lease 7", "unexpected"},
      {"gte k", "did you mean `get`?"},
      {"COMIT;", "did you mean `commit`?"},
      {"set k v", "did you mean `put`?"},
      {"trans", "did you mean `transactions`?"},
      {"zzz", "`help` lists them"},
      {"scan revrse", "did you mean `reverse`?"},
      {"put k v if verison 3", "did you mean `if version`?"},
  };
  for (const auto& [line, message] : mistakes) {
    EXPECT_ERROR(ParseLine(line), Code::kInvalidArgument, message) << line;
  }
  EXPECT_ERROR(ParseLine("add k 9223372036854775808"), Code::kOutOfRange);
}

}  // namespace
}  // namespace baton::shell
