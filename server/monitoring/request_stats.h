#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "baton/status.h"

namespace baton::server {

// The name of the field of Request with this number, or nothing if it is no operation.
std::string_view OperationName(std::size_t number);

// Counts the requests, latencies, failures and transaction outcomes of one worker.
//
// Threads: its worker counts, without an atomic addition. Any thread may read.
class RequestStats {
 public:
  // By their field numbers. A `commit_writes` counts as a `commit`.
  static constexpr std::size_t kOperations = 30;
  static constexpr std::size_t kCodes = static_cast<std::size_t>(Code::kTooManyIds) + 1;
  static constexpr auto kBucketEndsUs =
      std::to_array<std::int64_t>({25, 100, 250, 500, 1000, 2500, 5000, 10'000, 25'000, 100'000,
                                   250'000, 1'000'000, 10'000'000});

  template <typename Number>
  struct Counts {
    std::array<std::array<Number, kBucketEndsUs.size() + 1>, kOperations> latencies;
    std::array<Number, kOperations> nanoseconds;
    std::array<Number, kCodes> failures;
    // Those that committed are under kOk, and those that were rolled back in good health last.
    std::array<Number, kCodes + 1> transactions;
  };
  using Totals = Counts<std::uint64_t>;

  void CountRequest(std::size_t operation, Code code, std::chrono::nanoseconds took) {
    const auto within = [took](std::int64_t end_us) { return took.count() <= 1000 * end_us; };
    const auto bucket = std::ranges::find_if(kBucketEndsUs, within) - kBucketEndsUs.begin();
    Add(counts_.latencies.at(operation)[bucket], 1);
    Add(counts_.nanoseconds[operation], took.count());
    CountFailure(code);
  }

  // For a call that fails as a whole.
  void CountFailure(Code code) {
    if (code != Code::kOk) Add(counts_.failures.at(static_cast<std::size_t>(code)), 1);
  }

  // Nothing for a rollback.
  void CountTransaction(std::optional<Code> outcome) {
    Add(counts_.transactions.at(outcome ? static_cast<std::size_t>(*outcome) : kCodes), 1);
  }

  void AddTo(Totals& totals) const;

 private:
  static void Add(std::atomic<std::uint64_t>& count, std::uint64_t amount) {
    count.store(count.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
  }

  Counts<std::atomic<std::uint64_t>> counts_{};
};

}  // namespace baton::server
