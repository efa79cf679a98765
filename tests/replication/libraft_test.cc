// Each test pins one defect of libraft 0.22.1, and fails if the adapter's workaround is taken out.
// raft_test.cc has those that only a whole cluster shows.

#include "replication/libraft.h"

#include <gtest/gtest.h>

#include <chrono>
#include <optional>

#include "tests/replication/fixtures.h"
#include "tests/support/fake_clock.h"

namespace baton::replication {
namespace {

using namespace std::chrono_literals;

// Node 1, with the test as all its peers.
class LibraftDefect : public testing::Test {
 protected:
  void Start(const Membership& founders, Vote vote = {}, const std::vector<LogEntry>& more = {}) {
    StoredState stored{vote, LogOutline()};
    EXPECT_OK(stored.log.Append(1, founders.ToEntry(1)));
    for (const LogEntry& entry : more) {
      EXPECT_OK(stored.log.Append(stored.log.last().index + 1, entry));
    }
    node.emplace(1, RaftOptions(), clock, std::move(stored));
  }

  Libraft::Update Receive(MemberId from, Term term, Message::Body body) {
    const Message message{from, 1, term, std::move(body)};
    EXPECT_OK(message.Check());
    EXPECT_OK(node->Receive(message));
    return Take();
  }

  Libraft::Update Take() {
    Libraft::Update update = node->TakeUpdate();
    if (!update.writes.empty()) last_write = update.writes.back().number;
    return update;
  }

  Libraft::Update Sync(std::uint64_t write) {
    node->OnSynced(write);
    return Take();
  }

  Libraft::Update TimeOut() {
    clock.Advance(1001ms);
    node->Tick();
    return Take();
  }

  // With the votes of node 2.
  void WinElection() {
    Sync(last_write);
    TimeOut();
    const Term term = node->term() + 1;
    Receive(2, term, VoteReply{.granted = true, .is_pre_vote = true});
    Receive(2, term, VoteReply{.granted = true});
    ASSERT_TRUE(node->is_leader());
  }

  // Whom it asks for votes shows which membership libraft has.
  Ids AskedForVotes() {
    Sync(last_write);
    Ids asked;
    for (const Message& message : TimeOut().messages) asked.push_back(message.to);
    return asked;
  }

  static Message::Body OnlyReply(const Libraft::Update& update) {
    EXPECT_EQ(update.messages.size(), 1U);
    return update.messages.empty() ? Message::Body() : update.messages.back().body;
  }

  static bool Grants(const Libraft::Update& update) {
    return std::get<VoteReply>(OnlyReply(update)).granted;
  }

  const Membership three = MembershipOf({1, 2, 3});
  FakeClock clock;
  std::optional<Libraft> node;
  std::uint64_t last_write = 0;
};

TEST_F(LibraftDefect, SoleVoterLeadsANewTermAfterEachRestart) {
  Start(MembershipOf({1}, {2}), {5, 1}, {DataEntry(5)});
  EXPECT_TRUE(node->is_leader());
  EXPECT_EQ(node->term(), 6U);
  EXPECT_EQ(Take().vote, (Vote{6, 1}));
}

TEST_F(LibraftDefect, TermIsOpenedThoughAllBeforeItHasCommitted) {
  Start(three);
  WinElection();
  EXPECT_EQ(node->log().last(), (EntryId{2, 2}));
}

TEST_F(LibraftDefect, MembershipInTheMiddleOfAMessageGetsItsOwnIndex) {
  Start(three);
  Receive(2, 2, AppendRequest{{1, 1}, 1, {DataEntry(2), MembershipOf({1, 2, 3, 4}).ToEntry(2)}});
  Receive(3, 3, AppendRequest{{2, 2}, 1, {DataEntry(3)}});
  EXPECT_EQ(AskedForVotes(), (Ids{2, 3}));
}

TEST_F(LibraftDefect, TruncationGoesBackOneMembershipAndNoFurther) {
  Start(three);
  Receive(2, 2,
          AppendRequest{
              {1, 1},
              1,
              {MembershipOf({1, 2, 3, 4}).ToEntry(2), MembershipOf({1, 2, 3, 4, 5}).ToEntry(2)}});
  Receive(3, 3, AppendRequest{{2, 2}, 1, {DataEntry(3)}});
  EXPECT_EQ(AskedForVotes(), (Ids{2, 3, 4}));
}

TEST_F(LibraftDefect, MembershipThatAnotherFollowsCannotBeTruncatedAfterARestart) {
  Start(three, {2}, {MembershipOf({1, 2, 3, 4}).ToEntry(2), MembershipOf({1, 2, 4}).ToEntry(2)});
  EXPECT_ERROR(node->Receive({3, 1, 3, AppendRequest{{1, 1}, 1, {DataEntry(3)}}}),
               Code::kInvalidArgument, "contradicts entry 2");
}

TEST_F(LibraftDefect, StandbyVotesWhenItIsAsked) {
  Start(MembershipOf({2}, {1}));
  EXPECT_TRUE(Grants(Receive(2, 2, VoteRequest{{2, 1}})));
  EXPECT_EQ(AskedForVotes(), Ids());
}

TEST_F(LibraftDefect, FollowerVotesOnceItsLeaderHasBeenSilent) {
  Start(three);
  Receive(2, 2, AppendRequest{{1, 1}});
  clock.Advance(499ms);
  EXPECT_FALSE(Grants(Receive(3, 3, VoteRequest{{1, 1}, true})));
  clock.Advance(1ms);
  EXPECT_TRUE(Grants(Receive(3, 3, VoteRequest{{1, 1}, true})));
}

TEST_F(LibraftDefect, RefusedPreVoteTellsTheRealTerm) {
  Start(three, {7});
  const Libraft::Update update = Receive(2, 5, VoteRequest{{9, 4}, true});
  EXPECT_FALSE(Grants(update));
  EXPECT_EQ(update.messages.at(0).term, 7U);
}

TEST_F(LibraftDefect, LateReplyToAPreVoteRaisesNoTerm) {
  Start(three, {2});  // It asked before it was restarted.
  Receive(3, 3, VoteReply{.granted = false, .is_pre_vote = true});
  EXPECT_EQ(node->term(), 2U);
}

TEST_F(LibraftDefect, CandidateThatIsCutOffRaisesItsTermOnce) {
  Start(three);
  Receive(2, 2, AppendRequest{{1, 1}});
  Receive(2, 2, TimeoutNow{{1, 1}});
  ASSERT_EQ(node->term(), 3U);
  for (int i = 0; i < 3; ++i) {
    const VoteRequest request = std::get<VoteRequest>(TimeOut().messages.at(0).body);
    EXPECT_FALSE(request.is_transfer);
  }
  EXPECT_EQ(node->term(), 3U);
}

TEST_F(LibraftDefect, RequestThatStartsBelowTheSnapshotIsTaken) {
  Start(three);
  const std::vector<LogEntry> entries(4, DataEntry(2));
  Receive(2, 2, AppendRequest{{1, 1}, 4, {entries.begin(), entries.begin() + 3}});
  Sync(last_write);
  node->Compact(4, 4);

  EXPECT_EQ(OnlyReply(Receive(2, 2, AppendRequest{{2, 2}, 4})), Message::Body(AppendReply{0, 4}));
  EXPECT_EQ(Receive(2, 2, AppendRequest{{1, 1}, 4, entries}).writes.at(0).first, 5U);
  EXPECT_EQ(OnlyReply(Sync(last_write)), Message::Body(AppendReply{0, 5}));
}

TEST_F(LibraftDefect, SyncOfEntriesThatWereReplacedIsNotReported) {
  Start(three);
  Receive(2, 2, AppendRequest{{1, 1}, 1, {DataEntry(2), DataEntry(2)}});
  const std::uint64_t replaced = last_write;
  Receive(3, 3, AppendRequest{{2, 2}, 1, {DataEntry(3)}});
  EXPECT_EQ(OnlyReply(Sync(replaced)), Message::Body(AppendReply{0, 2}));
  EXPECT_EQ(OnlyReply(Sync(last_write)), Message::Body(AppendReply{0, 3}));
}

TEST_F(LibraftDefect, SyncOfEntriesThatASnapshotReplacedIsNotReported) {
  Start(three);
  Receive(2, 2, AppendRequest{{1, 1}, 1, std::vector(5, DataEntry(2))});
  const std::uint64_t replaced = last_write;
  ASSERT_TRUE(Receive(3, 3, InstallSnapshot{{{3, 3}, three, 1}}).snapshot);
  Receive(3, 3, AppendRequest{{3, 3}, 3, std::vector(5, DataEntry(3))});
  Sync(replaced);
  EXPECT_EQ(node->synced(), 3U);
}

// This version frees the configurations in events, and later ones with the same number leave them
// to us. AddressSanitizer reports either mistake.
TEST_F(LibraftDefect, EachConfigurationIsFreedOnce) {
  Start(three);
  const Membership four = MembershipOf({1, 2, 3, 4});
  for (int copy = 0; copy < 2; ++copy) Receive(2, 2, InstallSnapshot{{{5, 2}, four, 4}});
  Receive(2, 2, AppendRequest{{5, 2}, 6, {three.ToEntry(2)}});
  Sync(last_write);
  node->Compact(6, 6);
  node.emplace(1, RaftOptions(), clock, StoredState{{2}, node->log()});
  last_write = 0;
  EXPECT_EQ(AskedForVotes(), (Ids{2, 3}));
}

TEST_F(LibraftDefect, DeposedLeaderIsToldNothingButTheTerm) {
  Start(three, {5});
  const Libraft::Update update = Receive(2, 3, AppendRequest{{1, 1}});
  EXPECT_TRUE(update.messages == (std::vector<Message>{{1, 2, 5, AppendReply{}}}));
}

TEST_F(LibraftDefect, PeerThatContradictsWhatIsCertainIsRefused) {
  Start(three);
  Receive(2, 2, AppendRequest{{1, 1}, 2, {DataEntry(2)}});
  EXPECT_ERROR(node->Receive({3, 1, 3, AppendRequest{{2, 3}}}), Code::kInvalidArgument,
               "contradicts entry 2");
  EXPECT_ERROR(node->Receive({3, 1, 2, AppendRequest{{2, 2}}}), Code::kInvalidArgument,
               "claims to lead term 2");
  WinElection();
  EXPECT_ERROR(node->Receive({3, 1, 3, AppendRequest{{2, 2}}}), Code::kInvalidArgument,
               "claims to lead term 3");
  EXPECT_ERROR(node->Receive({3, 1, 3, AppendReply{0, 4}}), Code::kInvalidArgument,
               "claims entry 4");
  EXPECT_TRUE(node->is_leader());
}

}  // namespace
}  // namespace baton::replication
