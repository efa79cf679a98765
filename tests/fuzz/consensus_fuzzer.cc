// Peers' messages, from their bytes through Raft and libraft. The input is a row of steps: a
// message, or one of the things that happen to a node between two.

#include <optional>

#include "replication/raft.h"
#include "tests/fuzz/peer_input.h"
#include "tests/replication/simulated_disk.h"
#include "tests/support/fake_clock.h"

namespace baton::replication {
namespace {

class FuzzedRaft {
 public:
  // With no voters, it has yet to join.
  explicit FuzzedRaft(MemberId voters) {
    disk_.sync_time = 0;
    if (voters > 0) disk_.Found(FuzzedFounders(voters));
    Restart();
  }

  void Step(Decoder& input) {
    const unsigned step = input.Fixed<std::uint8_t>();
    const unsigned number = step >> 4;
    const LogIndex committed = raft_->commit();
    switch (step & 15) {
      case 0:
        return Restart();
      case 1:
        clock_.Advance(std::chrono::milliseconds(10 << number % 8));
        raft_->Tick();
        break;
      case 2:
        if (const auto write = disk_.Sync()) raft_->OnSynced(*write);
        break;
      case 3:
        Compact(number);
        break;
      case 4:
        (void)raft_->Propose(Payload("data"));
        (void)raft_->StartRead();
        break;
      case 5:
        (void)raft_->AddMember(MemberNumber(number));
        break;
      case 6:
        (void)raft_->RemoveMember(number);
        break;
      case 7:
        (void)raft_->TransferLeadership(number);
        break;
      case 8:
        raft_->OnSnapshotEnded(number, raft_->term(), true);
        break;
      default:
        if (const Result<Message> message = DecodeFrom(number, input.String()); message.ok()) {
          (void)raft_->Receive(*message);
        }
    }
    BATON_CHECK(committed <= raft_->commit() && raft_->commit() <= raft_->log().last().index);
  }

 private:
  void Restart() {
    disk_.CutPower();
    raft_.emplace(kFuzzedMember, RaftOptions(), Raft::Env{disk_, transport_, clock_},
                  disk_.stored());
  }

  void Compact(LogIndex kept) {
    const LogIndex through = std::min(raft_->commit(), raft_->synced());
    if (!raft_->failure().ok() || through < disk_.stored().log.snapshot().last.index) return;
    const LogIndex keep_after = through - std::min(through, kept);
    disk_.Checkpoint(through, keep_after, 0);
    raft_->Compact(through, keep_after);
  }

  const Millis now_ = 0;
  Dice dice_{0};
  SimulatedDisk disk_{now_, dice_};
  LosingTransport transport_;
  FakeClock clock_;
  std::optional<Raft> raft_;
};

void FuzzConsensus(std::string_view bytes) {
  Decoder input(bytes);
  FuzzedRaft raft(input.Fixed<std::uint8_t>() % 4);
  while (!input.done()) raft.Step(input);
  BATON_CHECK(!testing::Test::HasFailure());  // The disk has had only entries that fit its log.
}

}  // namespace
}  // namespace baton::replication

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  baton::replication::FuzzConsensus({reinterpret_cast<const char*>(data), size});
  return 0;
}
