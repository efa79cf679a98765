// What the shell writes to files: backups, exports and values.

#include <csignal>

#include "base/units.h"
#include "tests/client/shell/shell_test.h"

namespace baton {
namespace {

using std::filesystem::perms;

TEST_F(Shell, BackupIsWhatTheServerSentAndIsPrivate) {
  Given({{"a", "1"}, {"b", std::string(2 * kMiB, 'v')}});
  const std::string path = WriteFile("monday", "an earlier backup");
  const Json answer = Answer({"backup", path});
  EXPECT_EQ(answer["count"], 2);
  EXPECT_EQ(answer["bytes"], ReadFile("monday").size());
  EXPECT_EQ(Files(), Strings{"monday"});
  EXPECT_EQ(std::filesystem::status(path).permissions(), perms::owner_read | perms::owner_write);

  Process restore(
      {ProgramPath("baton-server"), "restore", "--backup", path, "--data-dir", PathOf("data")});
  ASSERT_EQ(restore.Wait(), 0) << restore.err();
  Process restored(
      {ProgramPath("baton-server"), "--data-dir", PathOf("data"), "--listen", "127.0.0.1:0"});
  client::Client copy({.address = AwaitListening(restored).value()});
  EXPECT_EQ(Must(copy.Scan({})), Must(client_.Scan({})));
}

TEST_F(Shell, AFailedWriteLeavesTheEarlierFileAndNoOther) {
  std::string noise;
  for (int i = 0; i < 20'000; ++i) noise += std::to_string(i * 7919);
  Given({{"k", noise}});
  const std::string path = WriteFile("kept", "earlier");
  const std::vector<Strings> commands = {
      {"backup", path}, {"export", path}, {"get", "k", "to", "file", path}};
  for (const Strings& command : commands) {
    Strings limited = CommandLine(command);
    limited.insert(limited.begin(), {"/bin/sh", "-c", R"(ulimit -f 8; exec "$@")", "sh"});
    Process shell(limited);
    EXPECT_EQ(shell.Wait(), 1);
    EXPECT_TRUE(Contains(shell.err(), "IO_ERROR: could not write \"" + path));
  }
  server_.Stop();
  for (const Strings& command : commands) EXPECT_EQ(Answer(command)["code"], "UNAVAILABLE");
  EXPECT_EQ(Files(), Strings{"kept"});
  EXPECT_EQ(ReadFile("kept"), "earlier");
}

TEST_F(Shell, AnInterruptedWriteLeavesTheEarlierFileAndNoOther) {
  const std::string path = WriteFile("kept", "earlier");
  kill(server_.pid(), SIGSTOP);
  for (const auto& [verb, signal] : {std::pair("backup", SIGINT), {"export", SIGTERM}}) {
    Process shell(CommandLine({verb, path}));
    EXPECT_TRUE(Eventually([&] { return Files().size() == 2; }));
    shell.Signal(signal);
    EXPECT_EQ(shell.Wait(), -signal);
    EXPECT_EQ(Files(), Strings{"kept"});
  }
  kill(server_.pid(), SIGCONT);
  EXPECT_EQ(ReadFile("kept"), "earlier");
}

TEST_F(Shell, ExportFollowsALinkAndIsSafeToOpen) {
  Given({{"a", "1"}, {"b", "=2"}});
  WriteFile("real", "");
  std::filesystem::create_symlink("real", PathOf("link.CSV"));
  EXPECT_EQ(Answer({"export", PathOf("link.CSV"), "from", "b"})["count"], 1);
  EXPECT_EQ(ReadFile("real"),
            "key,value,expires_at,key_base64,value_base64,escaped\nb,'=2,,,,yes\n");
  EXPECT_TRUE(Contains(Baton({"export", PathOf("")}).err, "Is a directory"));
  EXPECT_TRUE(Contains(Baton({"export", PathOf("no/such")}).err, "No such file"));
}

TEST_F(Shell, FilesArePrivateButAValueKeepsTheModeOfTheFileThatItReplaces) {
  Given({{"k", "secret"}});
  const perms owner = perms::owner_read | perms::owner_write;
  const perms shared = owner | perms::group_write | perms::others_read;
  const auto mode_after = [&](Strings words, const std::string& name) {
    words.push_back(PathOf(name));
    EXPECT_EQ(Baton(words).exit, 0);
    return std::filesystem::status(PathOf(name)).permissions();
  };
  EXPECT_EQ(mode_after({"export"}, "new.csv"), owner);
  EXPECT_EQ(mode_after({"get", "k", "to", "file"}, "new"), owner);
  std::filesystem::permissions(WriteFile("old", ""), shared);
  EXPECT_EQ(mode_after({"get", "k", "to", "file"}, "old"), shared);
  EXPECT_EQ(mode_after({"export"}, "old"), owner);
}

TEST_F(Shell, DataOnStandardOutputIsNotMixedWithTheAnswer) {
  Given({{"a", "1"}});
  const Transcript exported = Baton({"--json", "export", "-"});
  EXPECT_EQ(exported.out, "{\"key\":\"a\",\"value\":\"1\"}\n");
  EXPECT_EQ(Json::parse(exported.err)["count"], 1);
  EXPECT_EQ(Baton({}, "get a to file -\nget a\n").out, "11\n");
}

TEST_F(Shell, ValuesComeFromAndGoToFiles) {
  std::string bytes;
  for (int i = 0; i < 70'000; ++i) bytes += static_cast<char>(i);
  ASSERT_EQ(Baton({"put", "k", "from", "file", WriteFile("in", bytes), "ttl", "1h"}).exit, 0);
  EXPECT_EQ(Answer({"get", "k", "to", "file", PathOf("out")})["bytes"], bytes.size());
  EXPECT_EQ(ReadFile("out"), bytes);
  ASSERT_EQ(Baton({"put", "piped", "from", "file", "-"}, "a\r\n").exit, 0);
  EXPECT_EQ(ValueOf("piped"), "a\r\n");

  EXPECT_EQ(Answer({"get", "none", "to", "file", PathOf("out")})["code"], "CONDITION_FAILED");
  EXPECT_EQ(ReadFile("out"), bytes);
  EXPECT_EQ(Answer({"put", "k", "from", "file", "/dev/zero"})["code"], "TOO_LARGE");
  EXPECT_EQ(Script("put k from file -\nping\n").Codes(), "INVALID_ARGUMENT ok");
  EXPECT_EQ(Script("begin\nput k from file /no/such\nput k v\ncommit\n").Codes(),
            "ok IO_ERROR ABORTED ABORTED");
  EXPECT_EQ(ValueOf("k"), bytes);
}

}  // namespace
}  // namespace baton
