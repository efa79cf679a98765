// Protection never lapses by accident, and whoever is withdrawn is out.

#include <gmock/gmock.h>

#include "tests/server/server_fixture.h"
#include "tests/system/certificates.h"

namespace baton {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Revocation : public ServerTest {
 protected:
  std::string TlsSettings() const {
    return "tls-cert = '" + own_.cert + "'\ntls-key = '" + own_.key + "'\n";
  }
  std::string MutualTlsSettings() const {
    return TlsSettings() + "tls-client-ca = '" + PathOf("authorities") + "'\n";
  }

  std::unique_ptr<client::Client> ClientOf(const CertificateAuthority& issuer) const {
    const KeyPair pair = issuer.Issue("client");
    return Connect({.ca_file = kept_.cert(), .cert_file = pair.cert, .key_file = pair.key});
  }

  // Gives a token, and its line of the file.
  std::pair<std::string, std::string> NewToken(const std::string& name) const {
    std::filesystem::remove(PathOf("tokens"));
    std::string token = IssueToken(name, {"--write", ""});
    return {std::move(token), ReadFile(PathOf("tokens"))};
  }

  CertificateAuthority kept_;
  CertificateAuthority dropped_;
  const KeyPair own_ = kept_.Issue("server");
};

TEST_F(Revocation, DirectoryThatWasServedWithTokensNeedsThem) {
  IssueToken("app", {"--write", ""});
  ASSERT_EQ(Refusal({}), "it started");
  ASSERT_EQ(Refusal({"--tokens", PathOf("tokens")}), "it started");
  EXPECT_THAT(Refusal({}), AllOf(HasSubstr("was served with --tokens"), Not(HasSubstr("recover"))));
  EXPECT_EQ(Refusal({"--insecure"}), "it started");
  EXPECT_THAT(Refusal({}), HasSubstr("was served with --tokens"));

  Process salvage({ProgramPath("baton-server"), "salvage", "--data-dir", PathOf("data"), "--into",
                   PathOf("saved")});
  ASSERT_EQ(salvage.Wait(), 0) << salvage.err();
  EXPECT_THAT(Refusal({"--data-dir", PathOf("saved")}), HasSubstr("was served with --tokens"));

  ASSERT_TRUE(std::filesystem::remove(PathOf("data/NEEDS_TOKENS")));
  EXPECT_EQ(Refusal({}), "it started");
}

TEST_F(Revocation, DirectoryThatWasServedWithClientCertificatesNeedsThem) {
  const Strings tls = {"--tls-cert", own_.cert, "--tls-key", own_.key};
  Strings mutual = tls;
  mutual.insert(mutual.end(), {"--tls-client-ca", kept_.cert()});
  ASSERT_EQ(Refusal(mutual), "it started");
  EXPECT_THAT(Refusal(tls), HasSubstr("was served with --tls-client-ca"));
  EXPECT_EQ(Refusal(mutual), "it started");
}

TEST_F(Revocation, LastTokenIsOutHoweverItWasRemoved) {
  const auto [token, line] = NewToken("app");
  Start(TokensSetting());
  for (const auto& [text, verdict] :
       std::vector<std::pair<std::optional<std::string>, std::string>>{
           {"", "reloaded"},
           {"# " + line, "reloaded"},
           {"// " + line, "line 1"},
           {"[]", "line 1"},
           {std::nullopt, "No such file"}}) {
    SCOPED_TRACE(text.value_or("no file"));
    const auto db = Connect({.token = token});
    client::Transaction open = db->Begin();
    ASSERT_OK(open.Write(Operation::Put("k", "v")));
    std::filesystem::remove(PathOf("tokens"));
    if (text) WriteFile(PathOf("tokens"), *text);
    EXPECT_THAT(Reload(), HasSubstr(verdict));
    EXPECT_TRUE(Eventually([this] { return Metric("baton_transactions") == 0; }));
    EXPECT_FALSE(open.Commit().ok());
    EXPECT_ERROR(Connect({.token = token})->Get("k"), Code::kUnauthenticated);
    EXPECT_ERROR(Connect()->Get("k"), Code::kUnauthenticated);

    WriteFile(PathOf("tokens"), line);
    ASSERT_THAT(Reload(), HasSubstr("reloaded"));
  }
  EXPECT_TRUE(Logs("gives no token, so every call is refused"));
}

TEST_F(Revocation, TokenIsOutWhateverElseIsWrong) {
  const auto [kept, kept_line] = NewToken("kept");
  const auto [gone, gone_line] = NewToken("gone");
  const std::string good = TlsSettings() + TokensSetting();
  WriteFile(PathOf("tokens"), kept_line + gone_line);
  Start(good);
  const auto staying = Connect({.ca_file = kept_.cert(), .token = kept});
  client::Transaction open = staying->Begin();
  ASSERT_OK(open.Write(Operation::Put("k", "v")));

  for (const auto& [config, tokens] : std::vector<std::pair<std::string, std::string>>{
           {good, "{\"name\":\n" + kept_line},
           {good + "lock-timeout = never", kept_line},
           {TlsSettings(), kept_line},
           {TlsSettings() + "tokens = " + PathOf("mistyped"), kept_line},
           {TokensSetting() + "tls-cert = " + own_.key + "\ntls-key = " + own_.key, kept_line}}) {
    SCOPED_TRACE(config);
    ASSERT_OK(Connect({.ca_file = kept_.cert(), .token = gone})->Get("k"));
    WriteFile(PathOf("tokens"), tokens);
    EXPECT_THAT(Reload(config), HasSubstr("kept the old"));
    EXPECT_ERROR(Connect({.ca_file = kept_.cert(), .token = gone})->Get("k"),
                 Code::kUnauthenticated);
    WriteFile(PathOf("tokens"), kept_line + gone_line);
    ASSERT_THAT(Reload(good), HasSubstr("reloaded"));
  }
  EXPECT_OK(open.Commit());
}

TEST_F(Revocation, DroppedAuthorityLosesItsConnectionsAndOthersKeepTheirs) {
  const std::string kept = ReadFile(kept_.cert());
  const std::string dropped = ReadFile(dropped_.cert());
  WriteFile(PathOf("authorities"), kept + dropped);
  Start(MutualTlsSettings() + "threads = 2\n");
  const auto staying = ClientOf(kept_);
  client::Transaction stays = staying->Begin();
  ASSERT_OK(stays.Write(Operation::Put("kept", "v")));

  for (const auto& [config, authorities] : std::vector<std::pair<std::string, std::string>>{
           {MutualTlsSettings(), kept},
           {MutualTlsSettings() + "lock-timeout = never", kept},
           {MutualTlsSettings(), dropped.substr(0, 200) + "\n" + kept}}) {
    SCOPED_TRACE(config + authorities);
    const auto leaving = ClientOf(dropped_);
    client::Transaction leaves = leaving->Begin({.lock_keys = {"k"}});
    ASSERT_OK(leaves.Write(Operation::Put("k", "v")));
    // Between its calls, this one has nothing but a connection.
    const KeyPair pair = dropped_.Issue("quiet");
    client::ClientOptions options{.address = server_->address(), .connections = 1, .unary = true};
    options.security = {.ca_file = kept_.cert(), .cert_file = pair.cert, .key_file = pair.key};
    client::Client quiet(options);
    ASSERT_OK(quiet.Get("k"));

    WriteFile(PathOf("authorities"), authorities);
    Reload(config);
    EXPECT_FALSE(leaves.Commit().ok());
    EXPECT_FALSE(quiet.Get("k").ok());
    EXPECT_EQ(Shown(staying->Get("k")), kAbsent);
    WriteFile(PathOf("authorities"), kept + dropped);
    ASSERT_THAT(Reload(MutualTlsSettings()), HasSubstr("reloaded"));
  }
  EXPECT_OK(stays.Commit());
}

TEST_F(Revocation, LastAuthorityIsOutToo) {
  WriteFile(PathOf("authorities"), ReadFile(dropped_.cert()));
  Start(MutualTlsSettings());
  const auto leaving = ClientOf(dropped_);
  ASSERT_OK(leaving->Ping());
  WriteFile(PathOf("authorities"), "# Nobody.\n");
  ASSERT_THAT(Reload(), HasSubstr("reloaded"));
  EXPECT_FALSE(leaving->Ping().ok());
  EXPECT_FALSE(ClientOf(kept_)->Ping().ok());

  WriteFile(PathOf("authorities"), ReadFile(kept_.cert()));
  ASSERT_THAT(Reload(), HasSubstr("reloaded"));
  EXPECT_OK(ClientOf(kept_)->Ping());
}

}  // namespace
}  // namespace baton
