// The choice of a node, for networks that are hard to set up. Only the last test dials anything.

#include "client/src/router.h"

#include "base/not_leader.h"
#include "baton/v1/baton.grpc.pb.h"
#include "client/src/address.h"
#include "proto/grpc_status.h"
#include "tests/client/mock_server.h"
#include "tests/system/system_test.h"

namespace baton::client {
namespace {

using namespace std::chrono_literals;

// Plays one connection.
class Search {
 public:
  explicit Search(std::string addresses, Destination destination = Destination::kLeader)
      : router({.address = std::move(addresses)}), destination_(destination) {}

  // Each ends a stream to the present node, and says where the next one goes.
  std::string Down() { return End({Code::kUnavailable, "could not connect"}); }
  std::string Hint(std::string leader) { return End(NotLeader(std::move(leader))); }

  Router router;
  Deadline now = Deadline() + 1h;

 private:
  std::string End(const Status& cause) {
    now += 1ms;
    if (!router.NoteEnd(destination_, router.Pick(destination_), cause, now)) return "nowhere";
    const Target next = router.Pick(destination_);
    return (next.route == Route::kForwarded ? "through " : "") + next.endpoint->address;
  }

  const Destination destination_;
};

TEST(Addresses, ListMayHaveSpacesButNoBadItem) {
  EXPECT_EQ(Router({.address = " a:1 ,b,\t[::1]:3, a:1"}).given().address, "a:1,b:7420,[::1]:3");
  EXPECT_EQ(Must(ParseAddresses("ipv4:127.0.0.1,127.0.0.2")).size(), 1);
  for (const char* const text : {"a:1,", ",a:1", "a:1, ,b:1"}) {
    EXPECT_ERROR(ParseAddresses(text), Code::kInvalidArgument, "one of them is empty");
  }
  EXPECT_ERROR(Client({.address = "127.0.0.1:1,b:x"}).Ping(), Code::kInvalidArgument, "b:x");
}

TEST(Router, OneAddressIsAloneUntilItSpeaksOfALeader) {
  Search search("a:1");
  EXPECT_EQ(search.Down(), "nowhere");
  EXPECT_EQ(search.Hint(""), "a:1");
  EXPECT_EQ(search.Hint("not an address"), "a:1");
  EXPECT_EQ(search.Hint("b:1"), "b:1");
  EXPECT_EQ(search.Hint(""), "a:1");
  EXPECT_EQ(search.Down(), "b:1");
}

TEST(Router, DeadLeaderIsNoReasonToForwardUntilItShouldHaveBeenReplaced) {
  Search search("a:1,b:1,c:1");
  EXPECT_EQ(search.Down(), "b:1");
  EXPECT_EQ(search.Hint("a:1"), "a:1");
  EXPECT_EQ(search.Down(), "c:1");
  search.now += 3s;
  EXPECT_EQ(search.Hint("a:1"), "a:1");
  EXPECT_EQ(search.Down(), "through c:1");
  EXPECT_EQ(search.Hint("b:1"), "b:1");
}

TEST(Router, LeaderOfAnotherNetworkIsSoughtInTheListBeforeANodeForwards) {
  Search search("host:1,host:2");
  EXPECT_EQ(search.Hint("inner:1"), "inner:1");
  EXPECT_EQ(search.Down(), "host:2");
  EXPECT_EQ(search.Hint("inner:1"), "through host:2");
  EXPECT_EQ(search.Down(), "host:1");
  EXPECT_EQ(search.Hint("inner:1"), "through host:1");
}

TEST(Router, AnyNodeIsTheFirstThatAnswersAndNeverAFormerMember) {
  Search search("a:1,b:1", Destination::kAnyNode);
  search.router.NoteMembers(Strings{"b:1", "c:1"});
  search.router.NoteMembers(Strings{"b:1", "d:1"});
  EXPECT_EQ(search.Down(), "b:1");
  EXPECT_EQ(search.Hint("a:1"), "d:1");
  EXPECT_EQ(search.Down(), "a:1");
}

// Names a leader at which nothing listens, and answers a stream without the header as if forwarded.
class FollowerBehindNat final : public v1::Baton::Service {
 public:
  grpc::Status Exchange(
      grpc::ServerContext* context,
      grpc::ServerReaderWriter<v1::ResponseBatch, v1::RequestBatch>* stream) override {
    if (context->client_metadata().contains("baton-route")) {
      return wire::ToGrpc(NotLeader(closed_.address()));
    }
    for (v1::RequestBatch requests; stream->Read(&requests);) {
      v1::ResponseBatch batch;
      for (const v1::Request& request : requests.requests()) {
        v1::Response& response = *batch.add_responses();
        response.set_id(request.id());
        response.mutable_write()->set_version(7);
      }
      stream->Write(batch);
    }
    return grpc::Status::OK;
  }

 private:
  const ReservedPort closed_;
};

TEST(Router, WriteIsForwardedToALeaderThatCannotBeReached) {
  FollowerBehindNat service;
  const MockServer server(service);
  EXPECT_EQ(Must(Client({.address = server.address()}).Put("k", "v")).version, 7);
}

}  // namespace
}  // namespace baton::client
