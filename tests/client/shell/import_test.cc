// `import` against a server, and the round trip through `export`.

#include <atomic>
#include <csignal>
#include <map>
#include <random>
#include <thread>

#include "base/units.h"
#include "tests/client/shell/shell_test.h"
#include "tests/support/seed.h"

namespace baton {
namespace {

using Contents = std::map<std::string, std::pair<std::string, UnixMillis>>;

Contents ContentsOf(client::Client& client) {
  Contents contents;
  for (const Item& item : Must(client.Scan({}))) {
    contents[item.key] = {item.value, item.lifetime.expires_at};
  }
  return contents;
}

// Row i, which is on line i + 2, has the key k/i and the value i.
std::string NumberedCsv(int rows) {
  std::string csv = "key,value\n";
  for (int i = 0; i < rows; ++i) csv += Numbered("k/", i) + ',' + std::to_string(i) + '\n';
  return csv;
}

TEST_F(Shell, ExportAndImportKeepEveryByteAndLifetime) {
  std::mt19937_64 random(TestSeed());
  constexpr std::string_view kAwkward = " \t\r\n\"',;=-\\a";
  const auto bytes = [&](std::size_t least) {
    std::string text(least + random() % 6, '\0');
    for (char& c : text) {
      c = random() % 8 == 0 ? static_cast<char>(random()) : kAwkward[random() % kAwkward.size()];
    }
    return text;
  };
  OneShot load{
      .operations = {Operation::Put(std::string(16 * kKiB, '\1'), std::string(2 * kMiB, '\1'))}};
  for (int i = 0; i < 1200; ++i) {
    load.operations.push_back(Operation::Put(bytes(1), bytes(0)));
    if (i % 3 == 0) load.operations.back().ttl = std::chrono::hours(1 + i);
  }
  ASSERT_OK(client_.Apply(load));
  const Contents original = ContentsOf(client_);

  for (const std::string format : {"jsonl", "csv", "tsv", "spreadsheet", "raw-csv"}) {
    EXPECT_EQ(Answer({"export", PathOf("all"), "as", format})["count"], original.size());
    ASSERT_OK(client_.Clear({}));
    const Json imported = Answer({"import", PathOf("all")});
    EXPECT_EQ(imported["count"], original.size()) << imported;
    EXPECT_EQ(imported["notes"], Json::array());
    ASSERT_TRUE(ContentsOf(client_) == original) << format;
  }
}

TEST_F(Shell, ExportIsOneSnapshot) {
  Given({{"a", "0"}, {"z", "0"}});
  for (int i = 0; i < 4; ++i) Given({{Numbered("m", i), std::string(kMiB, 'v')}});
  std::atomic<int> transfers = 0;
  const std::jthread mover([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++transfers) {
      EXPECT_OK(client_.Apply({.operations = {Operation::Add("a", -1), Operation::Add("z", 1)}}));
    }
  });
  ASSERT_TRUE(Eventually([&] { return transfers > 0; }));
  const std::vector<Json> rows = Baton({"export", "-"}).Lines();
  ASSERT_EQ(rows.size(), 6);
  EXPECT_EQ(rows.front()["value"], "-" + rows.back()["value"].get<std::string>());
}

TEST_F(Shell, ImportCommitsInBatchesAndSaysSo) {
  EXPECT_EQ(Baton({"import", "-"}, NumberedCsv(2500)).out,
            "OK (2500 rows written in 3 batches, each its own commit)\n");
  EXPECT_EQ(Must(client_.Count({})).count, 2500);
  EXPECT_EQ(Script("import -\nping\n").Codes(), "INVALID_ARGUMENT ok");
}

TEST_F(Shell, ALaterRowWinsEvenIfAnEarlierBatchIsHeldUp) {
  client::Transaction holder = Holding("a");
  // The first batch waits for "a" before it has locked "z", which the third could overtake.
  std::string csv = NumberedCsv(2500) + "z,later\n";
  csv.insert(csv.find('\n') + 1, "a,\nz,earlier\n");
  Process shell(CommandLine({"import", WriteFile("in.csv", csv)}));
  AwaitLockWaiters(1);
  ASSERT_TRUE(Eventually([&] { return Must(client_.Count({})).count >= 1000; }));
  ASSERT_OK(holder.Rollback());
  EXPECT_EQ(shell.Wait(), 0);
  EXPECT_EQ(ValueOf("z"), "later");
}

TEST_F(Shell, ImportChecksTheWholeFileBeforeWriting) {
  const std::string csv = NumberedCsv(5000);
  const std::vector<std::pair<std::string, std::string>> endings = {
      {"a,1,2\n", "line 5002: the row has 3 fields"},
      {std::string(16385, 'k') + ",", "line 5002: the key of 16385 bytes"},
      {"a," + std::string(2 * kMiB + 1, 'v'), "line 5002: the value of 2097153 bytes"}};
  for (const auto& [ending, message] : endings) {
    EXPECT_TRUE(
        Contains(Baton({"import", WriteFile("in.csv", csv + ending)}).err, "in.csv\", " + message));
    EXPECT_TRUE(Contains(Baton({"import", "-"}, csv + ending).err, "standard input, " + message));
  }
  EXPECT_TRUE(Contains(Baton({"import", "-"}, "key,value,expires_at\nk,v,9999-12-31T00:00Z").err,
                       "line 2: the lifetime ends in over 100 years"));
  EXPECT_EQ(Answer({"import", "-", "check", "only"}, csv)["rows"], 5000);
  EXPECT_EQ(Must(client_.Count({})).count, 0);
}

TEST_F(Shell, ImportRefusesACompressedFile) {
  const Transcript refused =
      Baton({"import", WriteFile("in.csv.gz", "\x1f\x8b\nkey,value\na,1\n")});
  EXPECT_EQ(refused.exit, 1);
  EXPECT_TRUE(Contains(refused.err, "if it is compressed, unpack it; nothing was written"));
  EXPECT_EQ(Must(client_.Count({})).count, 0);
}

TEST_F(Shell, ImportCanKeepExistingKeys) {
  // Together the values exceed what one reply can hold.
  const std::string large(2 * kMiB, 'v');
  Given({{Numbered("k/", 5), large}, {Numbered("k/", 6), large}, {Numbered("k/", 1500), ""}});
  const std::string csv = NumberedCsv(2500) + "twice,first\ntwice,second\n";
  const Json answer = Answer({"import", "-", "keep", "existing"}, csv);
  EXPECT_EQ(answer["count"], 2498);
  EXPECT_EQ(answer["kept"], 4);
  EXPECT_TRUE(ValueOf(Numbered("k/", 6)) == large);
  EXPECT_EQ(ValueOf(Numbered("k/", 7)), "7");
  EXPECT_EQ(ValueOf(Numbered("k/", 1500)), "");
  EXPECT_EQ(ValueOf("twice"), "first");
}

TEST_F(Shell, ARowPastItsLifetimeLeavesTheLiveKey) {
  Given({{"k", "live"}});
  const std::string csv = "key,value,expires_at\nk,old,2001-01-01T00:00Z\nnew,1,\n";
  EXPECT_EQ(Answer({"import", "-", "check", "only"}, csv)["expired"], 1);
  const Json answer = Answer({"import", "-"}, csv);
  EXPECT_EQ(answer["count"], 1);
  EXPECT_EQ(answer["expired"], 1);
  EXPECT_TRUE(Contains(answer["notes"].at(0), "has run out"));
  EXPECT_EQ(ValueOf("k"), "live");
}

TEST_F(Shell, ImportIsToldWhatBackslashesMean) {
  const std::string path = WriteFile("in.tsv", "key\tvalue\nk\tone\\ntwo\n");
  EXPECT_TRUE(Contains(Baton({"import", path}).err, "`as postgres`"));
  EXPECT_EQ(ValueOf("k"), kAbsent);
  EXPECT_EQ(Baton({"import", path, "as", "postgres"}).exit, 0);
  EXPECT_EQ(ValueOf("k"), "one\ntwo");
  EXPECT_EQ(Baton({"import", path, "as", "csv"}).exit, 0);
  EXPECT_EQ(ValueOf("k"), "one\\ntwo");
}

TEST_F(Shell, InterruptedImportSaysWhereToResume) {
  const std::string path = WriteFile("in.csv", NumberedCsv(12'000));
  for (const bool server_dies : {false, true}) {
    ASSERT_OK(client_.Clear({}));
    client::Transaction holder = Holding(Numbered("k/", 2500));
    Process shell(CommandLine({"--json", "import", path}));
    ASSERT_TRUE(Eventually([&] { return Figure("lock_waiters") == 1; }));
    // The two batches before the one that waits, and the seven sent after it.
    ASSERT_TRUE(Eventually([&] { return Must(client_.Count({})).count == 9000; }));
    if (server_dies) {
      server_.Kill();
      EXPECT_EQ(shell.Wait(), 1);
      StartServer();
    } else {
      shell.Signal(SIGINT);
      EXPECT_EQ(shell.Wait(), -SIGINT);
    }
    (void)holder.Rollback();

    const Json stopped = Json::parse(shell.out());
    EXPECT_EQ(stopped["code"], server_dies ? "OUTCOME_UNKNOWN" : "ABORTED");
    EXPECT_EQ(stopped["resume_line"], 2002);
    EXPECT_TRUE(Contains(stopped["message"], "`from line 2002`"));
    EXPECT_EQ(Answer({"import", path, "from", "line", "2002"})["count"], 10'000);
    EXPECT_EQ(Must(client_.Count({})).count, 12'000);
  }
}

}  // namespace
}  // namespace baton
