// TLS and tokens through the library, against the real server.

#include <csignal>
#include <filesystem>
#include <sstream>

#include "client/src/credentials.h"
#include "tests/client/access_files.h"

namespace baton::client {
namespace {

using namespace std::chrono_literals;

// One call of each kind that has a path of its own.
std::vector<Status> TryEveryKindOfCall(const std::string& address, const Security& security) {
  Client client({.address = address, .security = security});
  Client unary({.address = address, .unary = true, .security = security});
  const auto write = [](Transaction& transaction) {
    transaction.Put("k", "v");
    return Status();
  };
  const auto discard = [](std::string_view, const BackupProgress&) { return Status(); };
  return {client.Put("k", "v").status(),          unary.Put("k", "v").status(),
          client.Run(write).commit.status(),      client.admin().GetStatus().status(),
          (*client.Iterate({}).begin()).status(), client.Watch({}).status(),
          client.admin().Backup(discard).status()};
}

std::string ContentOfFile(const std::string& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

class SecuredLibrary : public testing::Test {
 protected:
  void ExpectEveryCall(const Security& security, Code code, std::string_view text = "") {
    for (const Status& outcome : TryEveryKindOfCall(server_.address(), security)) {
      EXPECT_ERROR(outcome, code, text);
      EXPECT_EQ(outcome.message().find(files_.token), std::string::npos);
    }
  }

  // Ours, with one field changed.
  Security With(std::string Security::*field, std::string value) const {
    Security security = files_.security();
    security.*field = std::move(value);
    return security;
  }

  void Reload() const { kill(server_.pid(), SIGHUP); }

  AccessFiles files_;
  ServerProcess server_{files_.ServerFlags()};
  Client client_{{.address = server_.address(), .connections = 1, .security = files_.security()}};
};

TEST_F(SecuredLibrary, EveryKindOfCallCarriesTheCredentials) {
  ExpectEveryCall(files_.security(), Code::kOk);
  ExpectEveryCall(With(&Security::server_name, "localhost"), Code::kOk);
  ExpectEveryCall(With(&Security::token, "the-file-wins"), Code::kOk);
  ExpectEveryCall(With(&Security::token_file,
                       files_.Write("saved", "\xef\xbb\xbf " + files_.token + "\r\n\r\n")),
                  Code::kOk);
  Security direct = With(&Security::token_file, "");
  direct.token = files_.token;
  ExpectEveryCall(direct, Code::kOk);
}

TEST_F(SecuredLibrary, WriteWithoutAGoodTokenIsNotInDoubt) {
  ExpectEveryCall(With(&Security::token_file, ""), Code::kUnauthenticated);
  ExpectEveryCall(With(&Security::token_file, files_.Write("other", "wrong")),
                  Code::kUnauthenticated);
  EXPECT_EQ(Shown(client_.Get("k")), kAbsent);
}

TEST_F(SecuredLibrary, MismatchOfTlsIsExplainedAndLeavesNoDoubt) {
  const CertificateAuthority stranger;
  ExpectEveryCall({.token = files_.token}, Code::kUnavailable, "one that needs TLS");
  ExpectEveryCall(With(&Security::ca_file, stranger.cert()), Code::kUnavailable, "does not trust");
  ExpectEveryCall(With(&Security::ca_file, ""), Code::kUnavailable, "does not trust");
  ExpectEveryCall(With(&Security::server_name, "other.test"), Code::kUnavailable, "another name");
  Security security{.ca_file = files_.authority.cert(), .token = files_.token};
  ExpectEveryCall(security, Code::kUnavailable, "needs a client certificate");
  for (const KeyPair& pair :
       {stranger.Issue("stranger"), files_.authority.Issue("expired", {.valid_for = -1h})}) {
    security.cert_file = pair.cert;
    security.key_file = pair.key;
    ExpectEveryCall(security, Code::kUnavailable, "does not trust the client certificate");
  }
  EXPECT_EQ(Shown(client_.Get("k")), kAbsent);

  const ServerProcess plain;
  for (const Status& outcome : TryEveryKindOfCall(plain.address(), files_.security())) {
    EXPECT_ERROR(outcome, Code::kUnavailable, "the server does not use TLS");
  }
}

TEST_F(SecuredLibrary, WhatIsWrongWithAFileIsNamed) {
  const std::string cert = ContentOfFile(files_.user.cert);
  const std::string missing = files_.PathOf("missing");
  const std::vector<std::pair<Security, std::string>> cases = {
      {With(&Security::ca_file, missing), "the CA file \"" + missing + "\": No such file"},
      {With(&Security::ca_file, files_.PathOf("")), "Is a directory"},
      {With(&Security::ca_file, files_.token_file), "certificates in PEM"},
      {With(&Security::ca_file, files_.Write("empty", "")), "certificates in PEM"},
      {With(&Security::cert_file, files_.Write("cut", cert + cert.substr(0, 200))), "whole cert"},
      {With(&Security::cert_file, ""), "key was given without its certificate"},
      {With(&Security::key_file, ""), "certificate was given without its key"},
      {With(&Security::key_file, files_.user.cert), "does not hold a private key"},
      {With(&Security::key_file, files_.server.key), "not the key of the client certificate"},
      {With(&Security::server_name, "two\nlines"), "not a host's name"},
      {With(&Security::token_file, missing), "the token file \"" + missing + "\": No such file"},
      {With(&Security::token_file, "/dev/zero"), "larger than 4KiB"},
      {With(&Security::token_file, files_.Write("blank", " \r\n")), "blank"},
      {With(&Security::token_file, files_.Write("two", files_.token + "\nmore")), "one word"},
      {{.token = files_.token + "\xe9"}, "one word"},
      {{.token = files_.token + std::string(1, '\0')}, "one word"},
      {{.token = std::string(5000, 't')}, "larger than 4KiB"},
  };
  for (const auto& [security, cause] : cases) {
    ExpectEveryCall(security, Code::kInvalidArgument, cause);
  }
}

TEST_F(SecuredLibrary, WithdrawnTokenEndsAWatchAndTheNextConnectionReadsTheNewOne) {
  Watcher watcher = Must(client_.Watch({}, {.progress = kForever}));
  Client other({.address = server_.address(), .security = files_.security()});
  Transaction open = other.Begin();
  ASSERT_OK(open.Start());
  std::filesystem::remove(files_.PathOf("tokens"));
  const std::string next = files_.Grant("root");
  Reload();
  EXPECT_ERROR(watcher.Next(), Code::kUnauthenticated);
  ASSERT_TRUE(Eventually([this] { return client_.Ping().code() == Code::kUnauthenticated; }));
  EXPECT_ERROR(open.Get("k"), Code::kUnauthenticated);

  files_.Write("token", next);
  EXPECT_OK(client_.Put("k", "v"));
  EXPECT_OK(client_.Watch({}));
}

TEST_F(SecuredLibrary, WatchResumesWithCertificatesThatWereReplacedMeanwhile) {
  Watcher watcher = Must(client_.Watch({}, {.progress = kForever}));
  server_.Kill();
  const CertificateAuthority next;
  const KeyPair both = next.Issue("both");
  for (const auto& [from, to] : {std::pair(next.cert(), files_.authority.cert()),
                                 {both.cert, files_.server.cert},
                                 {both.key, files_.server.key},
                                 {both.cert, files_.user.cert},
                                 {both.key, files_.user.key}}) {
    std::filesystem::copy_file(from, to, std::filesystem::copy_options::overwrite_existing);
  }
  server_.Start();
  ASSERT_TRUE(Eventually([this] { return client_.Ping().ok(); }));
  ASSERT_OK(client_.Put("k", "v"));
  std::vector<KeyEvent> events;
  while (events.empty()) events = Must(watcher.Next()).events;
  EXPECT_EQ(events.at(0).key, "k");
}

TEST_F(SecuredLibrary, FirstDownloadReadsTheCertificateAnew) {
  ASSERT_OK(client_.Ping());
  files_.authority.Issue("client", {.valid_for = -1h});
  EXPECT_ERROR(client_.Watch({}), Code::kUnavailable, "client certificate");
  files_.authority.Issue("client");
  EXPECT_OK(client_.Watch({}));
}

TEST_F(SecuredLibrary, WatchOutlastsAChangeOfRightsUnlessItLosesItsOwn) {
  const std::string token = files_.Grant("reader", {"--read", "b/", "--read", "c/"});
  const auto move_right = [this](const std::string& from) {
    std::string tokens = ContentOfFile(files_.PathOf("tokens"));
    files_.Write("tokens", tokens.replace(tokens.find(from), from.size(), "\"a/\""));
    Reload();
  };
  Reload();
  Client reader({.address = server_.address(),
                 .security = With(&Security::token_file, files_.Write("reader", token))});
  ASSERT_TRUE(Eventually([&] { return reader.Get("b/1").ok(); }));
  Watcher watcher = Must(reader.Watch(KeyRange::Prefix("b/"), {.progress = kForever}));

  move_right("\"c/\"");
  ASSERT_TRUE(Eventually([&] { return reader.Get("a/1").ok(); }));
  ASSERT_OK(client_.Put("b/1", "v"));
  while (Must(watcher.Next()).events.empty()) {
  }
  move_right("\"b/\"");
  Result<Changes> next = watcher.Next();
  while (next.ok()) next = watcher.Next();
  EXPECT_ERROR(next, Code::kPermissionDenied);
}

TEST_F(SecuredLibrary, ListingNamesThePrincipal) {
  Transaction open = client_.Begin();
  ASSERT_OK(open.Start());
  EXPECT_EQ(Must(client_.admin().Transactions()).transactions.at(0).principal, "root");
}

// Nothing is dialled here.
TEST(Authorization, TokenTravelsInTheClearOnlyToLoopback) {
  for (const char* const address : {"127.0.0.1:1", "127.9.9.9:1", "localhost:1", "[::1]:1",
                                    "dns:///localhost:1", "ipv4:127.0.0.1:1", "unix:socket"}) {
    EXPECT_EQ(Must(LoadAuthorization({.token = "t"}, address)), "Bearer t") << address;
  }
  for (const char* const address :
       {"192.0.2.1:1", "db.test:1", "127.0.0.1.test:1", "localhost.test:1", "[2001:db8::1]:1",
        "ipv4:127.0.0.1:1,192.0.2.1:1", "ipv4:127.0.0.1:1,192.0.2.1",
        "dns://192.0.2.1/localhost:1"}) {
    EXPECT_ERROR(LoadAuthorization({.token = "t"}, address), Code::kInvalidArgument, "in the clear")
        << address;
    EXPECT_OK(LoadAuthorization({.tls = true, .token = "t"}, address));
    EXPECT_EQ(Must(LoadAuthorization({}, address)), "");
  }
}

}  // namespace
}  // namespace baton::client
