// What the library refuses to send, or to dial.

#include "client/src/address.h"
#include "tests/system/system_test.h"

namespace baton::client {
namespace {

using TextPairs = std::vector<std::pair<std::string, std::string>>;

// Nothing is dialled in these two.
TEST(Addresses, PortDefaultsToBatons) {
  for (const auto& [text, target] : TextPairs{
           {"localhost", "localhost:7420"},
           {"db-1.test:81", "db-1.test:81"},
           {"127.0.0.1", "127.0.0.1:7420"},
           {"::1", "[::1]:7420"},
           {"[::1]", "[::1]:7420"},
           {"[fe80::1%lo]:81", "[fe80::1%lo]:81"},
           {"dns:///db.test", "dns:///db.test:7420"},
           {"ipv4:127.0.0.1,127.0.0.2:81", "ipv4:127.0.0.1:7420,127.0.0.2:81"},
           {"unix:///run/baton", "unix:///run/baton"},
       }) {
    EXPECT_EQ(Must(ParseAddress(text)).target, target);
    EXPECT_EQ(Must(ParseAddress(target)).target, target);
  }
}

TEST(Addresses, BadOneIsRefusedWithItsCause) {
  for (const auto& [text, cause] : TextPairs{
           {"", "it is empty"},
           {"http://127.0.0.1:7420", "it is a URL"},
           {"localhost:1,localhost:2", "it is a list"},
           {":7420", "no host"},
           {"7420", "neither a name nor"},
           {"127.0.0.1.7420", "neither a name nor"},
           {"localhost 7420", "a character"},
           {"ada@localhost", "a character"},
           {"[::1", "a character"},
           {"localhost:1:2", "not an IPv6 address"},
           {"localhost:", "its port"},
           {"localhost:0", "its port"},
           {"localhost:74200", "its port"},
           {"localhost:https", "its port"},
           {"localhost:7420/", "its port"},
           {"localhost:7420\r", "its port"},
       }) {
    EXPECT_ERROR(ParseAddress(text), Code::kInvalidArgument, cause) << text;
  }
}

using ClientArguments = SystemTest;

TEST_F(ClientArguments, BadAddressFailsEveryKindOfCallByName) {
  const std::string url = "http://" + server_.address();
  Client client({.address = url});
  EXPECT_ERROR(client.Put("k", "v"), Code::kInvalidArgument, url);
  EXPECT_ERROR(client.Watch({}), Code::kInvalidArgument, url);
  EXPECT_ERROR(client.admin().GetStatus(), Code::kInvalidArgument, url);
}

TEST_F(ClientArguments, ClearIsNeverWidenedByAnEmptyBound) {
  Given({{"a", ""}, {"b", ""}, {"c", ""}, {"d", ""}, {"\xff\xff", ""}});
  const std::string unset;
  for (const KeyRange& range : {KeyRange::Prefix(unset), KeyRange{"b", unset}, KeyRange()}) {
    EXPECT_ERROR(client_.Clear(range), Code::kInvalidArgument, "empty end or prefix");
    Transaction transaction = client_.Begin();
    transaction.Delete("a");
    EXPECT_ERROR(transaction.Clear(range), Code::kInvalidArgument, "empty end or prefix");
    EXPECT_ERROR(transaction.Commit(), Code::kAborted);
  }
  EXPECT_ERROR(client_.ClearFrom(unset), Code::kInvalidArgument, "kAllKeys");
  EXPECT_EQ(Must(client_.Count({})).count, 5);

  Transaction undone = client_.Begin();
  EXPECT_EQ(Must(undone.ClearFrom("b")).count, 4);
  EXPECT_EQ(Must(undone.Clear(kAllKeys)).count, 1);
  ASSERT_OK(undone.Rollback());
  EXPECT_EQ(Must(client_.Clear(KeyRange::Prefix("\xff"))).count, 1);
  EXPECT_EQ(Must(client_.ClearFrom("c")).count, 2);
  EXPECT_EQ(Must(client_.Clear(kAllKeys)).count, 2);
}

TEST_F(ClientArguments, StrictIsOnlyForASerializableWriter) {
  for (const TransactionOptions& options :
       {TransactionOptions{.read_only = true, .strict = true},
        TransactionOptions{.isolation = Isolation::kSnapshot, .strict = true},
        TransactionOptions{.isolation = Isolation::kReadCommitted, .strict = true}}) {
    EXPECT_ERROR(client_.Begin(options).Get("k"), Code::kInvalidArgument, "strict");
  }
  Transaction strict = client_.Begin({.strict = true});
  strict.Put("k", "v");
  ASSERT_OK(strict.Commit());
  EXPECT_EQ(ValueOf("k"), "v");
}

TEST_F(ClientArguments, HistoryIdNeedsItsVersion) {
  EXPECT_ERROR(client_.Watch({}, {.history = 7}), Code::kInvalidArgument, "`after`");
}

}  // namespace
}  // namespace baton::client
