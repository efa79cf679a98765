// What a peer sends, sound or not.

#include "replication/message.h"

#include <gtest/gtest.h>

#include <optional>

#include "replication/raft.h"
#include "tests/replication/fixtures.h"
#include "tests/replication/simulated_disk.h"
#include "tests/support/fake_clock.h"
#include "tests/support/seed.h"

namespace baton::replication {
namespace {

using namespace std::string_literals;

// Messages to node 1 whose numbers lie near its own, so that many make sense in part.
class Nonsense {
 public:
  explicit Nonsense(Dice& dice) : dice_(dice) {}

  Message Make(Term term, LogIndex index) {
    term_ = Near(term, 1);
    index_ = index;
    return {static_cast<MemberId>(dice_.Below(5)), 1, term_, MakeBody()};
  }

 private:
  std::uint64_t Near(std::uint64_t number, int distance) {
    if (dice_.OneIn(200)) return UINT64_MAX - dice_.Below(2);
    if (dice_.OneIn(2)) return number;
    return number + distance - std::min<std::uint64_t>(number, dice_.Below(2 * distance + 2));
  }

  EntryId MakeId() { return {Near(index_, 2), Near(term_, 0)}; }

  Membership MakeMembership() {
    Ids voters = {static_cast<MemberId>(1 + dice_.Below(4))};
    Ids standbys;
    for (MemberId id = 1; id <= 4; ++id) {
      if (id != voters[0] && !dice_.OneIn(4)) (dice_.OneIn(4) ? standbys : voters).push_back(id);
    }
    return MembershipOf(voters, standbys);
  }

  Message::Body MakeBody() {
    switch (dice_.Below(12)) {
      case 0:
        return VoteRequest{MakeId(), dice_.OneIn(2), dice_.OneIn(4)};
      case 1:
      case 2:
        return VoteReply{!dice_.OneIn(4), dice_.OneIn(2)};
      case 3:
      case 4:
        return AppendReply{dice_.OneIn(2) ? 0 : Near(index_, 2), Near(index_, 2)};
      case 5:
        return InstallSnapshot{{MakeId(), MakeMembership(), Near(index_, 2)}};
      case 6:
        return TimeoutNow{MakeId()};
      case 7:
        return ConfirmRequest{Near(1, 1)};
      case 8:
        return ConfirmReply{Near(1, 1)};
      case 9:
        if (dice_.OneIn(10)) return Reminder{Near(index_, 2)};
        [[fallthrough]];
      default:
        AppendRequest request{MakeId(), Near(index_, 3)};
        for (auto left = dice_.Below(4); left > 0; --left) {
          const Term term = Near(term_, 0);
          request.entries.push_back(dice_.OneIn(3) ? MakeMembership().ToEntry(term)
                                                   : DataEntry(term));
        }
        return request;
    }
  }

  Dice& dice_;
  Term term_ = 0;
  LogIndex index_ = 0;
};

TEST(PeerMessages, HaveTheBytesThatTheDocsGive) {
  const Message message{2, 1, 3, AppendRequest{{300, 2}, 299, {DataEntry(3, "hi")}}};
  EXPECT_EQ(message.Encode(), "\2\0\0\0\0\0\0\0\1\0\0\0\0\0\0\0\3\2\xac\2\2\xab\2\1\3\0\2hi"s);
}

TEST(PeerMessages, SurviveEncodingAndNoPartOfOnePassesForOne) {
  Dice dice(TestSeed());
  for (int i = 0; i < TestRounds(500); ++i) {
    const Message message = Nonsense(dice).Make(dice.Below(300), dice.Below(100'000));
    std::string bytes = message.Encode();
    ASSERT_TRUE(Must(Message::Decode(bytes)) == message);
    EXPECT_ERROR(Message::Decode(bytes + '\0'), Code::kInvalidArgument, "malformed");
    bytes.resize(dice.Below(std::ssize(bytes)));
    EXPECT_ERROR(Message::Decode(bytes), Code::kInvalidArgument, "malformed");
  }
}

TEST(PeerMessages, CountOfEntriesIsBoundedBeforeAnyIsMade) {
  std::string bytes = Message{2, 1, 3, AppendRequest{}}.Encode();
  bytes.replace(bytes.size() - 1, 1, "\xff\xff\xff\xff\xff\xff\xff\x7f");
  EXPECT_ERROR(Message::Decode(bytes), Code::kInvalidArgument, "malformed");
}

TEST(Memberships, ThatCannotWorkAreRefusedByName) {
  const auto with = [](Member second) {
    return Membership::Of({MemberNumber(1, true), std::move(second)});
  };
  EXPECT_ERROR(with({1, "b", "b:1"}), Code::kInvalidArgument, "same id");
  EXPECT_ERROR(with({0, "b", "b:1"}), Code::kInvalidArgument, "no id");
  EXPECT_ERROR(with({2, "b", "127.0.0.1:7001"}), Code::kInvalidArgument, "both have the address");
  EXPECT_ERROR(with({2, "", "b:1"}), Code::kInvalidArgument, "name must be");
  EXPECT_ERROR(with({2, "b", "\xff\n"}), Code::kInvalidArgument, R"(not "\xff\n")");
  EXPECT_ERROR(Membership::Of({MemberNumber(1)}), Code::kInvalidArgument, "a member that votes");
}

// A node that believes such peers may diverge from the cluster. It must not crash, and must be able
// to start again from what it has stored.
TEST(PeerMessages, NeverCrashANode) {
  struct Discard final : Transport {
    void Send(Message message) override { EXPECT_OK(message.Check()); }
    void SendSnapshot(Message message) override { EXPECT_OK(message.Check()); }
  };
  Dice dice(TestSeed());
  int taken = 0;
  int taken_as_leader = 0;
  for (int round = 0; round < TestRounds(300) && !HasFailure(); ++round) {
    Millis now = 0;
    FakeClock clock;
    Discard transport;
    SimulatedDisk disk(now, dice);
    if (round % 4 != 0) disk.Found(MembershipOf({1, 2, 3}));
    std::optional<Raft> raft;
    for (int i = 0; i < 500; ++i) {
      if (i % 200 == 0) {
        disk.CutPower();
        raft.emplace(1, RaftOptions(), Raft::Env{disk, transport, clock}, disk.stored());
      }
      std::string bytes = Nonsense(dice).Make(raft->term(), raft->log().last().index).Encode();
      if (dice.OneIn(10)) bytes[dice.Below(std::ssize(bytes))] = static_cast<char>(dice.Below(256));
      if (const Result<Message> message = Message::Decode(bytes);
          message.ok() && raft->Receive(*message).ok()) {
        ++taken;
        taken_as_leader += raft->is_leader();
      }

      now += dice.Below(2);
      if (const auto write = disk.Sync()) raft->OnSynced(*write);
      clock.Advance(std::chrono::milliseconds(dice.OneIn(5) ? dice.Below(1000) : 0));
      raft->Tick();
      (void)raft->StartRead();
      (void)raft->Propose(Payload("data"));
      if (dice.OneIn(10)) (void)raft->TransferLeadership(0);
      if (dice.OneIn(10)) (void)raft->RemoveMember(dice.Below(5));
      if (dice.OneIn(30)) {
        const LogIndex through = std::min(raft->commit(), raft->synced());
        disk.Checkpoint(through, through, 0);
        raft->Compact(through, through);
      }
    }
  }
  EXPECT_GT(taken, 30'000);
  EXPECT_GT(taken_as_leader, 300);
}

}  // namespace
}  // namespace baton::replication
