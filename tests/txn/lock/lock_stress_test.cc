#include <atomic>
#include <deque>
#include <random>
#include <thread>

#include "base/error.h"
#include "base/units.h"
#include "tests/support/seed.h"
#include "tests/txn/engine_test.h"

namespace baton {
namespace {

// One thread's share of clients that fight over three counters, and a saboteur among them.
class Crowd {
 public:
  Crowd(TestDatabase& db, std::uint64_t seed, std::atomic<std::int64_t>& added)
      : db_(db), random_(seed), added_(added) {}

  void Run(int rounds) {
    std::deque<Task<>> clients;
    for (Seat& seat : seats_) clients.push_back(Client(seat, rounds));
    while (!std::ranges::all_of(clients, &Task<>::done)) {
      if (!loop_.Poll()) std::this_thread::yield();
      if (random_() % 4 == 0) Sabotage(seats_[random_() % seats_.size()]);
    }
  }

 private:
  struct Seat {
    Transaction* transaction = nullptr;
    std::stop_source stop;
  };

  std::string AnyKey() { return std::to_string(random_() % 3); }

  void Sabotage(Seat& seat) {
    seat.stop.request_stop();
    if (seat.transaction == nullptr) return;
    random_() % 2 == 0 ? seat.transaction->Cancel("gone") : seat.transaction->Interrupt();
  }

  Task<Status> OneShotAdds(Seat& seat) {
    seat.stop = {};
    const Caller caller{&loop_, seat.stop.get_token()};
    OneShot request;
    for (int i = 0; i < 2; ++i) request.operations.push_back(Operation::Add(AnyKey(), 1));
    const Result<OneShotResult> result = co_await db_.database().one_shots().Apply(request, caller);
    EXPECT_FALSE(IsRetryable(result.status().code())) << result.status().ToString();
    co_return result.status();
  }

  Task<Status> LockedAdds(Transaction& transaction) {
    const TransactionOptions options{.lock_timeout = std::chrono::milliseconds(1 + random_() % 50)};
    BATON_CO_TRY(co_await transaction.Begin(options));
    for (int i = 0; i < 2; ++i) {
      const std::string key = AnyKey();
      const Locking locking = random_() % 8 == 0 ? Locking::kNoWait : Locking::kWait;
      const Result<std::optional<Entry>> entry = co_await transaction.Get(key, locking);
      BATON_CO_TRY(entry);
      const std::int64_t old = *entry ? *ParseInteger((*entry)->value) : 0;
      BATON_CO_TRY(co_await transaction.Write(Operation::Put(key, std::to_string(old + 1))));
      co_await loop_.Yield();
    }
    if (random_() % 8 == 0) co_return Error(Code::kAborted, "disconnected");
    co_return StatusOf(co_await transaction.Commit());
  }

  Task<> Client(Seat& seat, int rounds) {
    for (int round = 0; round < rounds; ++round) {
      Status status;
      if (random_() % 2 == 0) {
        status = co_await OneShotAdds(seat);
      } else {
        Transaction transaction(db_.database(), loop_);
        seat.transaction = &transaction;
        status = co_await LockedAdds(transaction);
        seat.transaction = nullptr;
      }
      EXPECT_TRUE(loop_.IsCurrent());
      if (status.ok()) added_ += 2;
    }
  }

  TestDatabase& db_;
  RunLoop loop_;
  std::mt19937_64 random_;
  std::atomic<std::int64_t>& added_;
  std::array<Seat, 8> seats_;
};

// Time moves only while waiters are queued, and by far too little to end a one-shot's wait. So a
// lost wake-up hangs the test, rather than hiding behind a timeout.
TEST(LockStress, CancelsTimeoutsAndDisconnectsLeaveNobodyHanging) {
  DatabaseOptions options = TestDatabase::DefaultOptions();
  options.limits.lock_timeout = kDurationMax;
  TestDatabase db(options);
  const std::uint64_t seed = TestSeed();
  std::atomic<std::int64_t> added = 0;
  std::atomic<int> running = 3;
  {
    std::vector<std::jthread> threads;
    threads.reserve(3);
    for (int t = 0; t < 3; ++t) {
      threads.emplace_back([&, t] {
        Crowd(db, seed + t, added).Run(TestRounds(250));
        --running;
      });
    }
    for (; running > 0; std::this_thread::yield()) {
      if (db.Figure("lock_waiters") > 0) db.clock().Advance(std::chrono::milliseconds(1));
      db.maintenance().Tick();
      db.maintenance().Sweep();
    }
  }

  const Txn last = db.Begin();
  std::int64_t total = 0;
  for (const Item& item : Must(db.Wait(last->Scan({.locking = Locking::kNoWait}))).items) {
    total += *ParseInteger(item.value);
  }
  EXPECT_EQ(total, added);
  EXPECT_GT(total, 0);
  EXPECT_EQ(db.Figure("lock_waiters"), 0U);
  EXPECT_GT(db.Figure("lock_handoffs"), 0U);
  EXPECT_GT(db.Figure("lock_timeouts") + db.Figure("deadlocks"), 0U);
}

}  // namespace
}  // namespace baton
