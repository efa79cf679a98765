// The shell against a server with mutual TLS and tokens.

#include "base/units.h"
#include "tests/client/access_files.h"
#include "tests/client/shell/shell_test.h"
#include "tests/client/shell/terminal.h"

namespace baton {
namespace {

class SecuredShell : public testing::Test {
 protected:
  // With TLS in order, and no token.
  Strings CommandLine(Strings words) const {
    words.insert(words.begin(), {ProgramPath("baton"), "--address", server_.address(), "--tls-ca",
                                 files_.authority.cert(), "--client-cert", files_.user.cert,
                                 "--client-key", files_.user.key});
    return words;
  }

  static Transcript Execute(const Strings& command, Strings environment = {}) {
    Process shell(command, {.environment = std::move(environment)});
    shell.CloseInput();
    return {shell.Wait(), shell.out(), shell.err()};
  }

  AccessFiles files_;
  const std::string as_clerk_ = "BATON_TOKEN=" + files_.Grant("clerk", {"--write", ""});
  ServerProcess server_{files_.ServerFlags()};
  client::Client client_{{.address = server_.address(), .security = files_.security()}};
};

TEST_F(SecuredShell, FlagsAndVariablesBothGetIn) {
  EXPECT_EQ(Execute(CommandLine({"--token-file", files_.token_file, "put", "k", "v"})).exit, 0);
  EXPECT_EQ(Execute(CommandLine({"--tls", "get", "k"}), {as_clerk_}).out, "v\n");
  const Transcript status =
      Execute({ProgramPath("baton"), "status"},
              {"BATON_ADDRESS=" + server_.address(), "BATON_TLS=1",
               "BATON_TLS_CA=" + files_.authority.cert(), "BATON_CLIENT_CERT=" + files_.user.cert,
               "BATON_CLIENT_KEY=" + files_.user.key, "BATON_TLS_SERVER_NAME=localhost",
               "BATON_TOKEN_FILE=" + files_.token_file, as_clerk_});
  EXPECT_EQ(status.exit, 0) << status.err;
  EXPECT_TRUE(Contains(status.out, "Z)\n"));  // The certificate's end, as a date.
}

TEST_F(SecuredShell, EachFailureIsOneLineOfOurOwn) {
  const std::string baton = ProgramPath("baton");
  const std::vector<std::pair<Strings, std::string>> cases = {
      {CommandLine({}), "UNAUTHENTICATED: "},
      {CommandLine({"--token-file", files_.PathOf("none")}), "INVALID_ARGUMENT: could not use the"},
      {CommandLine({"--tls-server-name", "other.test"}), "UNAVAILABLE: could not connect"},
      {{baton, "--address", server_.address()}, "UNAVAILABLE: could not connect"},
      {{baton, "--address", server_.address(), "--tls"}, "UNAVAILABLE: could not connect"},
  };
  for (auto [command, start] : cases) {
    command.insert(command.end(), {"put", "k", "v"});
    const Transcript failed = Execute(command);
    EXPECT_EQ(failed.exit, 1);
    EXPECT_TRUE(failed.err.starts_with(start)) << failed.err;
    EXPECT_EQ(std::ranges::count(failed.err, '\n'), 1) << failed.err;
  }
  EXPECT_EQ(Execute(CommandLine({"--token-file", "", "ping"})).exit, 2);
  EXPECT_EQ(Execute(CommandLine({"--token", files_.token, "ping"})).exit, 2);
  EXPECT_FALSE(
      Contains(Execute({baton, "--help"}, {"BATON_TOKEN=" + files_.token}).out, files_.token));
}

TEST_F(SecuredShell, ListingNamesThePrincipal) {
  client::Transaction open = client_.Begin();
  ASSERT_OK(open.Start());
  const Strings as_root = {"BATON_TOKEN=" + files_.token};
  const std::string text = Execute(CommandLine({"transactions"}), as_root).out;
  EXPECT_TRUE(Contains(text, "PRINCIPAL\n"));
  EXPECT_TRUE(Contains(text, " root\n"));
  const Json listing = Execute(CommandLine({"--json", "transactions"}), as_root).Lines().at(0);
  EXPECT_EQ(listing["transactions"][0]["principal"], "root");
}

TEST_F(SecuredShell, WithoutAdminRightsAWaitHasNoNoteAndTopIsRefused) {
  client::Transaction holder = client_.Begin({.lock_keys = {"held"}});
  ASSERT_OK(holder.Start());
  Terminal terminal(CommandLine({"put", "held", "v"}), {as_clerk_});
  // Long enough for the shell to have asked.
  ASSERT_TRUE(Eventually([this] {
    const auto waiters = Must(client_.admin().Locks()).locks.at(0).waiters;
    return !waiters.empty() && waiters[0].waited > std::chrono::milliseconds(600);
  }));
  EXPECT_FALSE(terminal.HasShown("\n"));
  ASSERT_OK(holder.Rollback());
  EXPECT_TRUE(terminal.Shows("OK (version"));

  EXPECT_TRUE(Contains(Execute(CommandLine({"top"}), {as_clerk_}).err, "PERMISSION_DENIED"));
}

TEST_F(SecuredShell, WithoutAdminRightsTheServerJudgesSizes) {
  const std::string large(2 * kMiB + 1, 'v');
  const auto as_clerk = [this](Strings words) {
    words.insert(words.begin(), "--json");
    return Execute(CommandLine(std::move(words)), {as_clerk_}).Lines().at(0);
  };
  EXPECT_EQ(as_clerk({"put", "k", "from", "file", files_.Write("small", "v")})["ok"], true);
  for (const std::string& path : {files_.Write("large", large), std::string("/dev/zero")}) {
    EXPECT_EQ(as_clerk({"put", "k", "from", "file", path})["code"], "TOO_LARGE");
  }
  const std::string rows = files_.Write("rows.csv", "key,value\na,1\nb," + large + '\n');
  EXPECT_TRUE(Contains(as_clerk({"import", rows, "check", "only"})["notes"][0], "not checked"));
  const Json imported = as_clerk({"import", rows});
  EXPECT_EQ(imported["code"], "TOO_LARGE");
  EXPECT_EQ(imported["resume_line"], 3);
  EXPECT_EQ(Shown(client_.Get("a")), "1");
}

}  // namespace
}  // namespace baton
