// Three members on their real threads, for ThreadSanitizer. Their clock stands still once one
// leads, so the lead moves only when it is handed over.

#include <gtest/gtest.h>

#include <atomic>
#include <deque>
#include <thread>

#include "base/background_thread.h"
#include "base/not_leader.h"
#include "base/run_loop.h"
#include "replication/node_threads.h"
#include "tests/simulation/images.h"
#include "tests/support/assertions.h"
#include "tests/support/seed.h"
#include "txn/autocommit.h"

namespace baton::simulation {
namespace {

using replication::Message;
using replication::NodeThreads;

class MembersOnThreads : public testing::Test, private replication::Transport {
 protected:
  struct Running {
    replication::Member member;
    std::unique_ptr<FakeDisk> disk;
    std::unique_ptr<Database> database;
    std::unique_ptr<NodeThreads> threads;
  };

  void SetUp() override {
    for (std::uint32_t i = 0; i < 3; ++i) {
      const Image& image = ImagesFor(3)[i];
      Running& one = members_.emplace_back(Running{image.member, image.disk->AfterKill()});
      DatabaseOptions options = OptionsOn(*one.disk, clock_);
      options.background_maintenance = true;
      options.checkpoint_bytes = 256 * kKiB;
      one.database = Must(Database::Open(options));
      one.threads =
          Must(NodeThreads::Start({*one.database, *this, network_, [] {}}, {.raft = {.seed = i}}));
    }
    is_connected_ = true;
    Await([&] {
      const auto all_answer = [](Running& one) {
        const auto view = one.threads->node().view();
        return view->tenure != 0 &&
               std::ranges::all_of(view->members, &replication::View::MemberState::is_answering);
      };
      if (std::ranges::any_of(members_, all_answer)) return true;
      clock_.Advance(std::chrono::milliseconds(2));
      return false;
    });
  }

  void TearDown() override {
    for (Running& one : members_) one.threads->node().Stop();
    Await([&] { return in_flight_ == 0; });
  }

  static void Await(const std::function<bool()>& condition) {
    const Instant end = Clock::System().Now() + std::chrono::minutes(2);
    while (!condition()) {
      BATON_CHECK(Clock::System().Now() < end);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

  Running& Leader() {
    auto leader = members_.end();
    Await([&] {
      leader = std::ranges::find_if(
          members_, [](Running& one) { return one.database->leadership().leads(); });
      return leader != members_.end();
    });
    return *leader;
  }

  static std::int64_t CountOn(Running& one, RunLoop& loop, bool stale) {
    const Result<Page> page = loop.Wait(ScanOnce(*one.database, {.stale = stale}, loop));
    if (!page.ok()) return -1;
    return page->items.empty() ? 0 : Must(ParseInteger(page->items.front().value));
  }

  void AddAndRead(const std::stop_token& stop) {
    RunLoop loop;
    for (std::size_t i = 0; !stop.stop_requested(); ++i) {
      const OneShot add{.operations = {Operation::Add("count", 1)}};
      const Status outcome = loop.Wait(Leader().database->one_shots().Apply(add, {&loop})).status();
      // A handover leaves no commit in doubt.
      ASSERT_TRUE(outcome.ok() || IsNotLeader(outcome)) << outcome.ToString();
      const std::int64_t acknowledged = added_ += outcome.ok() ? 1 : 0;
      const std::int64_t seen = CountOn(Leader(), loop, false);
      ASSERT_TRUE(seen == -1 || seen >= acknowledged) << seen << " < " << acknowledged;
      ASSERT_GE(CountOn(members_[i % 3], loop, true), 0);
    }
  }

  FakeClock clock_;
  std::atomic<std::int64_t> added_ = 0;
  std::atomic<bool> is_connected_ = false;
  std::atomic<int> in_flight_ = 0;
  BackgroundThread network_{"network"};
  std::deque<Running> members_;

 private:
  void Send(Message message) override {
    if (is_connected_) Carry(std::move(message));
  }
  void SendSnapshot(Message /*message*/) override { ADD_FAILURE() << "nobody has been away"; }

  Detached Carry(Message message) {
    ++in_flight_;
    co_await network_.Yield();
    for (Running& one : members_) {
      if (one.member.id != message.to) continue;
      EXPECT_OK(one.threads->node().Receive(message));
    }
    --in_flight_;
  }
};

TEST_F(MembersOnThreads, CountExactlyThroughHandoversAndCheckpoints) {
  {
    std::deque<std::jthread> clients;
    for (int i = 0; i < 4; ++i) {
      clients.emplace_back([this](const std::stop_token& stop) { AddAndRead(stop); });
    }
    for (int round = 0; round < TestRounds(12) && !HasFailure(); ++round) {
      Await([this, wanted = added_ + 100] { return added_ >= wanted || HasFailure(); });
      Running& next = members_[round % 3];
      Await([&] { return Leader().threads->node().HandOver(next.member.name).ok(); });
      Await([&] { return next.database->leadership().leads(); });
    }
  }
  RunLoop loop;
  for (Running& one : members_) {
    Await([&] { return one.database->durable() >= Leader().database->durable(); });
    EXPECT_EQ(CountOn(one, loop, true), added_);
    EXPECT_OK(one.threads->node().view()->ended);
  }
}

}  // namespace
}  // namespace baton::simulation
