// Rights to leases, to the past, and to reads of many keys.

#include "tests/server/server_fixture.h"
#include "tests/server/stock_client.h"

namespace baton {
namespace {

class Rights : public ServerTest {
 protected:
  static constexpr Code kDenied = Code::kPermissionDenied;

  Rights() {
    const std::string root = IssueToken("root", {"--write", "", "--admin", ""});
    const std::string both = IssueToken("both", {"--write", "a/", "--write", "c/"});
    const std::string reader = IssueToken("reader", {"--read", "", "--admin", "a/"});
    Start(TokensSetting());
    root_ = Connect({.token = root});
    a_ = Connect({.token = a_token_});
    both_ = Connect({.token = both});
    reader_ = Connect({.token = reader});
  }

  static void ExpectNoUse(client::Client& client, LeaseId lease, const std::string& own_key) {
    EXPECT_ERROR(client.RenewLease(lease), kDenied, "may not use lease");
    EXPECT_ERROR(client.ShowLease(lease), kDenied);
    EXPECT_ERROR(client.RevokeLease(lease), kDenied);
    EXPECT_TRUE(Must(client.Leases()).empty());

    Operation put = Operation::Put(own_key, "");
    put.lease = lease;
    EXPECT_ERROR(client.Put(own_key, "", {.lease = lease}), kDenied);
    EXPECT_ERROR(client.Apply({.operations = {put}}), kDenied);
    client::Transaction transaction = client.Begin();
    transaction.Queue(put);
    EXPECT_ERROR(transaction.Commit(), kDenied);
  }

  const std::string a_token_ = IssueToken("a", {"--write", "a/"});
  std::unique_ptr<client::Client> root_;
  std::unique_ptr<client::Client> a_;
  std::unique_ptr<client::Client> both_;
  std::unique_ptr<client::Client> reader_;
};

TEST_F(Rights, CoverEveryKeyOfAnMGetOrAUsageAndIdsAreTheirUsersOwn) {
  ASSERT_OK(a_->Put("a/", "", {.idempotency_id = "id", .append_version = true}));
  EXPECT_ERROR(a_->Put("a", "", {.append_version = true}), kDenied);
  EXPECT_OK(a_->MGet({"a/1", "a/2"}));
  EXPECT_ERROR(a_->MGet({"a/1", "b/2"}), kDenied, "b/2");
  EXPECT_ERROR(a_->Begin().MGet({"a/1", "b/2"}), kDenied, "b/2");
  EXPECT_OK(a_->GetUsage({KeyRange::Prefix("a/")}));
  EXPECT_ERROR(a_->GetUsage(), kDenied);
  EXPECT_TRUE(Must(a_->LookUpId("id")));
  EXPECT_FALSE(Must(both_->LookUpId("id")));
  EXPECT_ERROR(reader_->LookUpId("id"), kDenied);
}

TEST_F(Rights, LeaseIsItsOwnersWhileEmptyAndThenTheirsWhoMayWriteAllItsKeys) {
  EXPECT_ERROR(reader_->GrantLease(kForever), kDenied, "a lease");
  const LeaseId lease = Must(a_->GrantLease(kForever)).id;
  ExpectNoUse(*both_, lease, "a/1");
  EXPECT_OK(root_->RenewLease(lease));

  ASSERT_OK(a_->Put("a/1", "", {.lease = lease}));
  ExpectNoUse(*reader_, lease, "a/1");
  EXPECT_OK(both_->RenewLease(lease));
  ASSERT_OK(both_->Put("c/1", "", {.lease = lease}));
  ExpectNoUse(*a_, lease, "a/2");

  ASSERT_OK(root_->Put("b/1", "", {.lease = lease}));
  ExpectNoUse(*both_, lease, "a/2");
  ASSERT_OK(root_->Delete("b/1"));
  EXPECT_EQ(Must(both_->Leases()).at(0).key_count, 2U);
  EXPECT_OK(both_->RevokeLease(lease));
}

TEST_F(Rights, LeaseIsCheckedAsThePutCommits) {
  const LeaseId lease = Must(both_->GrantLease(kForever)).id;
  ASSERT_OK(both_->Put("a/1", "1", {.lease = lease}));
  Operation put = Operation::Put("a/2", "");
  put.lease = lease;
  client::Transaction early = a_->Begin();
  ASSERT_OK(early.Write(put));
  ASSERT_OK(both_->Put("c/1", "", {.lease = lease}));
  EXPECT_ERROR(early.Commit(), kDenied);
  EXPECT_OK(a_->Add("a/1", 1)) << "which names no lease";
}

TEST_F(Rights, PastIsReadWithTheRightsOfThePresentAndNamesItsWriters) {
  const When then = When::Version(Must(root_->Put("secret", "1")).version);
  ASSERT_OK(a_->Put("a/1", "1"));
  ASSERT_OK(both_->Clear(KeyRange::Prefix("a/")));
  EXPECT_ERROR(a_->GetAt("secret", then), kDenied);
  EXPECT_ERROR(a_->CountAt({}, then), kDenied);
  EXPECT_ERROR(a_->Scan({.at = then}), kDenied);
  EXPECT_ERROR(a_->Begin({.read_only = true, .at = then}).Get("secret"), kDenied);
  EXPECT_ERROR(*a_->History({.key = "secret"}).begin(), kDenied);
  EXPECT_ERROR(*a_->History({}).begin(), kDenied);
  EXPECT_ERROR(*a_->History({.key = "a/1", .range = KeyRange::Only("secret")}).begin(),
               Code::kInvalidArgument);

  Strings writers;
  for (const Result<KeyEvent>& event : a_->History({.key = "a/1"})) {
    writers.push_back(Must(event).writer);
  }
  EXPECT_EQ(writers, (Strings{"both", "a"}));

  EXPECT_ERROR(reader_->admin().Compact(then.version), kDenied, "admin right for all keys");
  EXPECT_EQ(Must(root_->admin().Compact(then.version)), then.version);
  EXPECT_EQ(Metric("baton_history_position"), then.version);
}

TEST_F(Rights, StockStubsHaveLeasesAndThePastAsUnaryCalls) {
  StockClient stock(server_->address(), a_token_);
  v1::LeaseResponse lease;
  const auto grant = StockClient::Text<v1::LeaseGrantRequest>("ttl_ms: 3600000");
  ASSERT_TRUE(stock->LeaseGrant(stock.NewContext(), grant, &lease).ok());
  const Position version = Must(a_->Put("a/1", "old", {.lease = lease.lease()})).version;

  v1::LeaseRequest named;
  named.set_lease(lease.lease());
  ASSERT_TRUE(stock->LeaseRenew(stock.NewContext(), named, &lease).ok());
  EXPECT_EQ(lease.left_ms(), 3'600'000U);
  ASSERT_TRUE(stock->LeaseShow(stock.NewContext(), named, &lease).ok());
  EXPECT_EQ(lease.keys().at(0), "a/1");
  v1::LeasesResponse all;
  ASSERT_TRUE(stock->Leases(stock.NewContext(), {}, &all).ok());
  EXPECT_EQ(all.leases_size(), 1);
  v1::WriteResponse revoked;
  ASSERT_TRUE(stock->LeaseRevoke(stock.NewContext(), named, &revoked).ok());
  EXPECT_ERROR(StockClient::Outcome(stock->LeaseRenew(stock.NewContext(), named, &lease)),
               Code::kConditionFailed);

  auto get = StockClient::Text<v1::GetRequest>("key: 'a/1'");
  get.mutable_at()->set_version(revoked.version() - 1);
  v1::GetResponse read;
  ASSERT_TRUE(stock->Get(stock.NewContext(), get, &read).ok());
  EXPECT_EQ(read.value(), "old");
  EXPECT_EQ(read.metadata().created(), version);
  EXPECT_EQ(read.metadata().lease(), named.lease());
}

}  // namespace
}  // namespace baton
