// Moves money between accounts, a few of them very popular, and checks that none is made or lost.

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "bench/table.h"
#include "bench/workload.h"

namespace baton::bench {
namespace {

constexpr std::int64_t kOpeningBalance = 1000;
constexpr std::uint32_t kColdRows = 10'000;

class Transfer final : public Workload {
 public:
  explicit Transfer(const Options& options)
      : options_(options),
        transaction_{.isolation = options.isolation},
        accounts_('a', options.keys),
        popularity_(options.keys, Zipf::kYcsbExponent) {}

  KeyRange Range() const override { return accounts_.All(); }

  Task<Status> Load(Session& session) override {
    if (options_.think_trips > 0) BATON_CO_TRY(co_await cold_.Fill(session, FillerValue()));
    co_return co_await accounts_.Fill(session, std::to_string(kOpeningBalance));
  }

  Task<Outcome> Transact(Client& client) override {
    const Order order{DrawAccounts(client.random), client.random};
    const Body body = [this, &order](Attempt& attempt) { return Pay(attempt, order); };
    co_return co_await client.session.Run(transaction_, body);
  }

  Task<Result<Checks>> Verify(Session& session, std::int64_t /*commits*/) override {
    // Read committed permits lost updates, unless the reads lock.
    if (options_.isolation == Isolation::kReadCommitted && !options_.for_update) co_return Checks();
    const Result<std::int64_t> total = co_await accounts_.Sum(session);
    BATON_CO_TRY(total);
    co_return Checks{{"total", kOpeningBalance * accounts_.rows(), *total}};
  }

 private:
  // The first account pays 1 to each of the others.
  struct Order {
    std::vector<std::string> accounts;
    Random& random;
  };

  // All different, and unsorted, so that transfers which lock can deadlock.
  std::vector<std::string> DrawAccounts(Random& random) const {
    std::vector<std::string> keys;
    keys.reserve(options_.accounts_per_transfer);
    while (std::ssize(keys) < options_.accounts_per_transfer) {
      const Table::Key key = accounts_.At(popularity_.Draw(random));
      if (std::ranges::find(keys, key.view()) == keys.end()) keys.push_back(key.str());
    }
    return keys;
  }

  Task<Status> Pay(Attempt& attempt, const Order& order) const {
    const Locking locking = options_.for_update ? Locking::kWait : Locking::kNone;
    const std::vector<Found> balances = co_await attempt.GetAll(order.accounts, locking);
    // Before any write, which would fail with ABORTED and hide a cause that calls for a retry.
    for (const Found& balance : balances) BATON_CO_TRY(balance);
    for (std::size_t i = 0; i < balances.size(); ++i) {
      const Result<std::int64_t> balance = CounterIn(order.accounts[i], balances[i]);
      BATON_CO_TRY(balance);
      const std::int64_t change = i == 0 ? 1 - std::ssize(balances) : 1;
      const std::string changed = std::to_string(*balance + change);
      BATON_CO_TRY(co_await attempt.Put(order.accounts[i], changed));
    }
    for (int trip = 0; trip < options_.think_trips; ++trip) {
      const Table::Key key = cold_.Any(order.random);
      BATON_CO_TRY(co_await attempt.Get(key.view(), Locking::kNone));
    }
    co_return Status();
  }

  const Options options_;
  const TransactionOptions transaction_;
  const Table accounts_;
  const Table cold_{'v', kColdRows};  // Nobody writes these.
  const Zipf popularity_;
};

}  // namespace

std::unique_ptr<Workload> MakeTransfer(const Options& options) {
  return std::make_unique<Transfer>(options);
}

}  // namespace baton::bench
