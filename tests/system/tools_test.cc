// What an operator does on a bad day, with the real programs.

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/system/files.h"
#include "tests/system/programs.h"
#include "tests/system/system_test.h"

namespace baton {
namespace {

using testing::IsSubstring;

// Comes first among the bases, so that the server's flags can name it.
struct Elsewhere {
  std::string PathOf(const char* name) const { return elsewhere.path() / name; }

  TempDir elsewhere;
};

class Tools : protected Elsewhere, public SystemTest {
 protected:
  // The history has no bound by age, or the past in the frozen directories would be too old.
  explicit Tools(const std::string& idempotency_ttl = "24h")
      : SystemTest({"--archive-dir", PathOf("archive"), "--archive-interval", "20ms", "--history",
                    "never", "--idempotency-ttl", idempotency_ttl}) {}

  // Puts another directory in the place of the stopped server's.
  void ReplaceData(const std::filesystem::path& directory) {
    std::filesystem::remove_all(server_.data_dir());
    std::filesystem::copy(directory, server_.data_dir(), std::filesystem::copy_options::recursive);
  }

  void ServeInstead(const std::filesystem::path& directory) {
    ReplaceData(directory);
    StartServer();
  }

  void RestoreFormat(int format) {
    server_.Stop();
    const std::string folder = BATON_TESTS_DIR "/formats/" + std::to_string(format);
    Succeeds({"restore", "--backup", folder + "/backup", "--archive", folder + "/archive",
              "--data-dir", PathOf("new")});
    ServeInstead(PathOf("new"));
  }

  // What tests/formats/README.md says was written.
  void ExpectFormat1Data(Strings keys = {}) {
    keys.insert(keys.end(), {std::string("\0\xff", 2), "counter", "empty", "in log", "lasting"});
    std::ranges::sort(keys);
    EXPECT_EQ(KeysOf(client_.Scan({})), keys);
    EXPECT_EQ(ValueOf(std::string("\0\xff", 2)), "\x01\n");
    EXPECT_EQ(ValueOf("empty"), "");
    EXPECT_EQ(ValueOf("in log"), std::string(70'000, 'v'));
    EXPECT_GT(Must(client_.Get("lasting"))->lifetime.left, std::chrono::years(50));
    const client::Sum repeat = Must(client_.Add("counter", 5, {.idempotency_id = "once"}));
    EXPECT_TRUE(repeat.commit.replayed);
    EXPECT_EQ(Must(client_.Get("counter")), (Entry{"5", repeat.commit.version}));
  }

  void ExpectFormat2Data(const std::string& paid) {
    ExpectFormat1Data({"job", "paid"});
    const Entry job = *Must(client_.Get("job"));
    EXPECT_EQ(job.value, "second");
    EXPECT_EQ(job.metadata.writes, 2U);
    EXPECT_NE(job.metadata.delayed_until, 0);
    EXPECT_EQ(Must(client_.ShowLease(job.metadata.lease)).keys, Strings{"job"});
    EXPECT_EQ(ValueOf("paid"), paid);
    client::Transaction repeat =
        client_.Begin({.idempotency_id = "order", .idempotency = {.fingerprint = "terms"}});
    const Commit first = Must(repeat.Commit());
    EXPECT_EQ(first.result, "receipt");
    EXPECT_EQ(first.version, Must(client_.Get("paid"))->metadata.created);
  }

  // Newest first.
  Strings PastValuesOf(const std::string& key) {
    Strings values;
    for (const Result<KeyEvent>& event : client_.History({.key = key})) {
      values.push_back(Must(event).value);
    }
    return values;
  }
};

// Format 2 says when each id was written, so a server with the default lifetime would rightly
// forget the frozen ones, which are more than a day old.
class Format2 : public Tools {
 protected:
  Format2() : Tools("36500d") {}
};

TEST_F(Tools, MistakenClearIsUndoneFromABackupAndTheArchiveAfterTheDiskDies) {
  Given({{"before", "1"}});
  Succeeds({"--address", server_.address(), "backup", PathOf("backup")}, "baton");
  const Position wanted = Must(client_.Put("after", "2")).version;
  const Position cleared = Must(client_.Clear({})).version;
  ASSERT_TRUE(Eventually([&] { return Figure("archive_position") >= cleared; }));
  server_.Kill();

  EXPECT_PRED_FORMAT2(
      IsSubstring, "carries it on to version " + std::to_string(cleared),
      Succeeds({"check", "--backup", PathOf("backup"), "--archive", PathOf("archive")}));
  EXPECT_PRED_FORMAT2(
      IsSubstring, "  del \"after\"\n  del \"before\"\n",
      Succeeds({"dump", "--archive", PathOf("archive"), "--after", std::to_string(wanted)}));
  Succeeds({"restore", "--backup", PathOf("backup"), "--archive", PathOf("archive"),
            "--until-version", std::to_string(cleared - 1), "--data-dir", PathOf("new")});
  ServeInstead(PathOf("new"));
  EXPECT_EQ(KeysOf(client_.Scan({})), (Strings{"after", "before"}));
  EXPECT_EQ(Must(client_.Get("after"))->version, wanted);
  const Position next = Must(client_.Put("new", "")).version;
  EXPECT_GT(next, cleared);
  EXPECT_LT(next, Position{1} << 53);
  EXPECT_ERROR(client_.GetAt("after", When::Version(wanted)), Code::kHistoryGone);
}

TEST_F(Tools, DumpAndCheckReachIntoTheHistory) {
  client::Client shop({.address = server_.address(), .label = "shop"});
  const Position first = Must(shop.Put("a/1", "\xff")).version;
  ASSERT_OK(client_.Put("a/2", "other's"));
  ASSERT_OK(shop.Put("b/1", "elsewhere"));
  // After this, the log has none of those.
  ASSERT_EQ(Must(client_.admin().Compact(0)), 0U);
  const LeaseId lease = Must(shop.GrantLease(kForever)).id;
  ASSERT_OK(shop.Put("a/1", "leased", {.lease = lease}));
  server_.Stop();

  const std::string data = server_.data_dir();
  const std::string text = Succeeds({"dump", "--data-dir", data});
  EXPECT_PRED_FORMAT2(IsSubstring, " by \"shop\"\n  put \"b/1\" \"elsewhere\"\n", text);
  EXPECT_PRED_FORMAT2(IsSubstring, "  lease " + std::to_string(lease) + " granted for 1h\n", text);
  std::istringstream lines(
      Succeeds({"dump", "--data-dir", data, "--json", "--prefix", "a/", "--by", "shop"}));
  std::vector<nlohmann::json> changes;
  for (std::string line; std::getline(lines, line);) changes.push_back(nlohmann::json::parse(line));
  ASSERT_EQ(changes.size(), 2U);
  EXPECT_EQ(changes[0]["version"], std::to_string(first));
  EXPECT_EQ(changes[0]["value_base64"], "/w==");
  EXPECT_EQ(changes[1]["lease"], std::to_string(lease));
  EXPECT_EQ(changes[1]["created"], std::to_string(first));
  EXPECT_EQ(changes[1]["writes"], 2);

  const auto count = [&](std::vector<std::string> filters) {
    filters.insert(filters.begin(), {"dump", "--data-dir", data, "--json"});
    return std::ranges::count(Succeeds(filters), '\n');
  };
  EXPECT_EQ(count({"--key", "a/1"}), 2);
  EXPECT_EQ(count({"--from", "a/2"}), 2);
  EXPECT_EQ(count({"--from", "a/2", "--to", "b/1"}), 1);
  EXPECT_EQ(count({"--until-version", std::to_string(first)}), 1);
  const std::string last_time = changes[1]["time"];
  EXPECT_EQ(count({"--until-time", last_time}), 4);
  EXPECT_EQ(count({"--after-time", last_time}), 0);
  EXPECT_EQ(count({"--until-time", "2001-01-01T00:00:00Z"}), 0);
  EXPECT_EQ(count({"--after-time", "2001-01-01T00:00:00Z"}), 4);

  EXPECT_PRED_FORMAT2(IsSubstring, "history goes back to version 0,",
                      Succeeds({"check", "--data-dir", data}));
  const std::filesystem::path file = *std::filesystem::directory_iterator(data + "/history");
  std::string bytes = ReadFile(file);
  bytes.at(10) ^= 1;
  WriteFile(file, bytes);
  EXPECT_PRED_FORMAT2(IsSubstring, file.filename().native(), Fails({"check", "--data-dir", data}));
}

TEST_F(Tools, DamagedLogIsRefusedUntilItIsSalvagedByHand) {
  for (const char* key : {"kept", "damaged", "dropped"}) ASSERT_OK(client_.Put(key, "v"));
  const std::string data = server_.data_dir();
  EXPECT_PRED_FORMAT2(IsSubstring, "in use", Fails({"check", "--data-dir", data}));
  server_.Stop();
  EXPECT_PRED_FORMAT2(IsSubstring, "is intact", Succeeds({"check", "--data-dir", data}));

  const std::filesystem::path segment = server_.data_dir() / "wal/000000000001.wal";
  std::string bytes = ReadFile(segment);
  bytes.at(bytes.find("damaged")) = 'D';
  WriteFile(segment, bytes);
  EXPECT_PRED_FORMAT2(IsSubstring, "000000000001.wal\": synced records are damaged at byte",
                      Fails({"check", "--data-dir", data}));
  EXPECT_PRED_FORMAT2(IsSubstring, "salvage",
                      Fails({"--data-dir", data, "--listen", "127.0.0.1:0"}));
  const std::string report = Succeeds({"salvage", "--data-dir", data});
  EXPECT_PRED_FORMAT2(IsSubstring, "Among their keys: \"dropped\"\n", report);
  EXPECT_PRED_FORMAT2(IsSubstring, "dump --data-dir \"" + data + "\" --after ", report);
  Succeeds({"salvage", "--data-dir", data, "--into", PathOf("new")});
  ServeInstead(PathOf("new"));
  EXPECT_EQ(KeysOf(client_.Scan({})), Strings{"kept"});
}

TEST_F(Tools, BadArgumentsAreNamedAndCreateNothing) {
  const std::string target = PathOf("new");
  WriteFile(PathOf("text"), "This is not a backup, but a note.");
  EXPECT_PRED_FORMAT2(IsSubstring, "--backup is required",
                      Fails({"restore", "--data-dir", target}));
  EXPECT_PRED_FORMAT2(IsSubstring, "No such file",
                      Fails({"restore", "--backup", PathOf("typo"), "--data-dir", target}));
  EXPECT_PRED_FORMAT2(IsSubstring, "not one of Baton's",
                      Fails({"restore", "--backup", PathOf("text"), "--data-dir", target}));
  EXPECT_PRED_FORMAT2(IsSubstring, "has no zone",
                      Fails({"restore", "--backup", "b", "--until-time", "2026-03-01 09:30"}));
  EXPECT_PRED_FORMAT2(IsSubstring, "No such file", Fails({"check", "--data-dir", target}));
  EXPECT_PRED_FORMAT2(IsSubstring, "--wal-slots",
                      Fails({"--wal-slots", "0", "--data-dir", target}));
  EXPECT_PRED_FORMAT2(IsSubstring, "--durability",
                      Fails({"--durability", "some", "--data-dir", target}));
  EXPECT_FALSE(std::filesystem::exists(target));
}

TEST_F(Tools, DirectoryOfFormat1Opens) {
  server_.Stop();
  ServeInstead(BATON_TESTS_DIR "/formats/1/data");
  ExpectFormat1Data();

  // It is marked as of the newer format, and its own files go on beside new ones.
  EXPECT_PRED_FORMAT2(IsSubstring, "format 2", ReadFile(server_.data_dir() / "FORMAT"));
  ASSERT_OK(client_.Delete("deleted", {.idempotency_id = "new"}));
  server_.Kill();
  StartServer();
  ExpectFormat1Data();
}

TEST_F(Tools, BackupAndArchiveOfFormat1Restore) {
  RestoreFormat(1);
  ExpectFormat1Data();
}

TEST_F(Format2, DirectoryOpensWithItsPast) {
  server_.Stop();
  ServeInstead(BATON_TESTS_DIR "/formats/2/data");
  ExpectFormat2Data("20");
  EXPECT_EQ(PastValuesOf("paid"), (Strings{"20", "10"}));
}

TEST_F(Format2, MembersDirectoryOpensWithItsPast) {
  server_.Stop();
  ReplaceData(BATON_TESTS_DIR "/formats/2/member");
  server_.Launch({"--node", "a"});
  server_.AwaitStarted();
  ExpectFormat2Data("40");
  EXPECT_EQ(PastValuesOf("paid"), (Strings{"40", "30", "20", "10"}));
}

TEST_F(Format2, BackupAndArchiveRestore) {
  RestoreFormat(2);
  ExpectFormat2Data("20");
}

TEST_F(Tools, RestoreCrossesTheUpgradeWithLeasesDelaysAndCounts) {
  server_.Stop();
  const std::string folder = BATON_TESTS_DIR "/formats/1/";
  std::filesystem::remove_all(PathOf("archive"));
  std::filesystem::copy(folder + "archive", PathOf("archive"),
                        std::filesystem::copy_options::recursive);
  ServeInstead(folder + "data");
  const LeaseId lease = Must(client_.GrantLease(kForever)).id;
  ASSERT_OK(client_.Put("job", "1"));
  const Position wanted =
      Must(client_.Put("job", "2", {.lease = lease, .delay = kForever})).version;
  const Metadata metadata = Must(client_.Get("job"))->metadata;
  EXPECT_EQ(metadata.writes, 2U);
  Succeeds({"--address", server_.address(), "backup", PathOf("backup")}, "baton");
  ASSERT_OK(client_.RevokeLease(lease));
  server_.Stop();

  Succeeds({"restore", "--backup", folder + "backup", "--archive", PathOf("archive"),
            "--until-version", std::to_string(wanted), "--data-dir", PathOf("across")});
  Succeeds({"restore", "--backup", PathOf("backup"), "--data-dir", PathOf("direct")});
  for (const char* restored : {"across", "direct"}) {
    ServeInstead(PathOf(restored));
    EXPECT_EQ(Must(client_.Get("job"))->metadata, metadata);
    EXPECT_EQ(Must(client_.ShowLease(lease)).keys, Strings{"job"});
    ASSERT_OK(client_.RevokeLease(lease));
    ExpectFormat1Data();
    server_.Stop();
  }
}

TEST(DurabilityFlag, AsyncKeepsAllThroughACleanStopAndNoneKeepsNothing) {
  for (const std::string mode : {"async", "none"}) {
    ServerProcess server({"--durability", mode, "--wal-slots", "1"});
    ASSERT_OK(client::Client({.address = server.address()}).Put("k", "v"));
    server.Stop();
    server.Start();
    EXPECT_EQ(Shown(client::Client({.address = server.address()}).Get("k")),
              mode == "async" ? "v" : kAbsent);
    EXPECT_EQ(std::filesystem::exists(server.data_dir()), mode == "async");
  }
}

}  // namespace
}  // namespace baton
