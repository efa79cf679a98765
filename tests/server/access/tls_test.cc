#include <gmock/gmock.h>

#include "tests/server/server_fixture.h"
#include "tests/system/certificates.h"

namespace baton {
namespace {

using testing::HasSubstr;

class ServerTls : public ServerTest {
 protected:
  static std::string Settings(const KeyPair& pair, const std::string& client_authority = "") {
    return "tls-cert = \"" + pair.cert + "\"\ntls-key = \"" + pair.key + "\"\n" +
           (client_authority.empty() ? "" : "tls-client-ca = \"" + client_authority + "\"\n");
  }

  bool Reaches(const CertificateAuthority& trusted, const KeyPair& own = {}) const {
    return Connect({.ca_file = trusted.cert(), .cert_file = own.cert, .key_file = own.key})
        ->Ping()
        .ok();
  }

  CertificateAuthority old_;
  CertificateAuthority new_;
};

TEST_F(ServerTls, CertificateIsReplacedWithoutDroppingAnybody) {
  Start(Settings(old_.Issue("server")));
  EXPECT_FALSE(Connect()->Ping().ok());
  const auto early = Connect({.ca_file = old_.cert()});
  client::Transaction open = early->Begin();
  ASSERT_OK(open.Write(Operation::Put("k", "v")));
  const double expiry = Metric("baton_certificate_expiry_seconds");

  ASSERT_THAT(Reload(Settings(new_.Issue("server", {.valid_for = std::chrono::hours(48)}))),
              HasSubstr("reloaded"));
  EXPECT_TRUE(Reaches(new_));
  EXPECT_FALSE(Reaches(old_));
  EXPECT_OK(open.Commit());
  EXPECT_GE(Metric("baton_certificate_expiry_seconds"), expiry + 24 * 3600);
}

TEST_F(ServerTls, BadFilesLeaveTheOldInForceAndStopAStart) {
  const KeyPair good = old_.Issue("server");
  Start(Settings(good));
  const KeyPair next = new_.Issue("server");
  const std::string whole = ReadFile(next.cert);
  WriteFile(PathOf("cut"), whole + whole.substr(0, whole.size() / 2));
  const std::vector<std::pair<KeyPair, std::string>> cases = {
      {{next.cert, good.key}, "is not the key of"},
      {{next.key, next.key}, "no PEM certificate"},
      {{next.cert, next.cert}, "no PEM key"},
      {{PathOf("cut"), next.key}, "cut short"},
      {{PathOf("missing"), next.key}, "missing"},
      {new_.Issue("expired", {.valid_for = std::chrono::hours(-1)}), "has expired"}};
  for (const auto& [pair, cause] : cases) {
    EXPECT_THAT(Reload(Settings(pair)),
                testing::AllOf(HasSubstr("kept the old"), HasSubstr(cause)));
    EXPECT_TRUE(Reaches(old_));
    EXPECT_THAT(Refusal({"--tls-cert", pair.cert, "--tls-key", pair.key}), HasSubstr(cause));
  }
}

TEST_F(ServerTls, MutualTlsTakesOnlyThePresentAuthoritysClients) {
  const KeyPair server = old_.Issue("server");
  Start(Settings(server, old_.cert()));
  EXPECT_TRUE(Reaches(old_, old_.Issue("client")));
  EXPECT_FALSE(Reaches(old_, new_.Issue("client")));
  EXPECT_FALSE(Reaches(old_));

  EXPECT_THAT(Reload(Settings(server)), HasSubstr("takes a restart"));
  ASSERT_THAT(Reload(Settings(server, new_.cert())), HasSubstr("reloaded"));
  EXPECT_TRUE(Reaches(old_, new_.Issue("client")));
  EXPECT_FALSE(Reaches(old_, old_.Issue("client")));
}

TEST_F(ServerTls, ExpiryIsThatOfWhicheverCertificateEndsFirst) {
  using std::chrono::hours;
  const auto hours_left = [this] {
    return (Metric("baton_certificate_expiry_seconds") - static_cast<double>(time(nullptr))) / 3600;
  };
  const KeyPair own = old_.Issue("server", {.valid_for = hours(1000)});
  const auto followed_by = [&](hours valid_for) {
    const KeyPair next = old_.Issue("intermediate", {.valid_for = valid_for});
    WriteFile(PathOf("chain"), ReadFile(own.cert) + ReadFile(next.cert));
    return KeyPair{PathOf("chain"), own.key};
  };
  Start(Settings(followed_by(hours(5)), new_.cert()));
  EXPECT_NEAR(hours_left(), 5, 0.5);
  EXPECT_THAT(Reload(Settings(followed_by(hours(-1)), new_.cert())),
              HasSubstr("certificate 2 of 2 in it has expired"));
  ASSERT_THAT(Reload(Settings(followed_by(hours(500)), new_.cert())), HasSubstr("reloaded"));
  EXPECT_NEAR(hours_left(), 24, 0.5);  // The clients' authority.
}

// The address is one kept for documentation. No machine has it, so nothing is ever opened on it.
TEST_F(ServerTls, AddressBeyondLoopbackNeedsBothTlsAndTokens) {
  const KeyPair pair = old_.Issue("server");
  IssueToken("app", {"--read", ""});
  for (const std::string flag : {"--listen", "--http-listen"}) {
    const auto refusal = [&](Strings flags) {
      flags.insert(flags.end(), {flag, "203.0.113.77:0"});
      return Refusal(flags);
    };
    EXPECT_THAT(refusal({}), HasSubstr("beyond loopback"));
    EXPECT_THAT(refusal({"--tokens", PathOf("tokens")}), HasSubstr("beyond loopback"));
    EXPECT_THAT(refusal({"--tls-cert", pair.cert, "--tls-key", pair.key}),
                HasSubstr("beyond loopback"));
    EXPECT_THAT(
        refusal({"--tls-cert", pair.cert, "--tls-key", pair.key, "--tokens", PathOf("tokens")}),
        HasSubstr("assign requested address"));
    EXPECT_THAT(refusal({"--insecure"}), HasSubstr("assign requested address"));
  }
}

}  // namespace
}  // namespace baton
