#include "tests/cluster/pressure.h"

#include <array>
#include <deque>
#include <future>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/units.h"
#include "tests/cluster/activity.h"

namespace baton::stress {
namespace {

using std::chrono::steady_clock;

constexpr std::size_t kBatchBytes = 48 * kKiB;
constexpr std::size_t kBatchesInFlight = 4;
constexpr std::size_t kValueBytes = 100;

std::string KeyAt(std::string_view prefix, std::uint64_t number) {
  return fmt::format("{}{:010}", prefix, number);
}

// As docs/operations.md has it.
std::uint64_t BytesOfKey(std::size_t value_bytes) { return 16 + value_bytes * 5 / 4 + 80; }

class Presser {
 public:
  Presser(client::Client& client, std::uint64_t seed, std::chrono::seconds duration)
      : client_(client), dice_(seed), end_(steady_clock::now() + duration) {}

  Result<std::string> Run(Pressure pressure) {
    const Result<std::uint64_t> limit = Figure("max_memory_bytes");
    BATON_TRY(limit);
    limit_ = *limit;
    constexpr std::array kRounds = {&Presser::Churn, &Presser::Overwrite, &Presser::ChangeSize,
                                    &Presser::UseIds};
    do {
      BATON_TRY((this->*kRounds.at(static_cast<std::size_t>(pressure)))());
      ++rounds_;
    } while (steady_clock::now() < end_);
    return fmt::format("{} writes in {} rounds, and {} ids refused", writes_, rounds_,
                       refused_ids_);
  }

 private:
  Status Churn() {
    const std::string prefix = fmt::format("{:06x}/", dice_.Below(1 << 24));
    const std::uint64_t keys = limit_ / 6 / BytesOfKey(1);
    for (std::uint64_t i = 0; i < keys; ++i) {
      BATON_TRY(Write(Operation::Put(KeyAt(prefix, i), "v")));
    }
    for (std::uint64_t i = 0; i < keys; ++i) BATON_TRY(Write(Operation::Delete(KeyAt(prefix, i))));
    return Drain();
  }

  Status Overwrite() {
    Result<std::uint64_t> keys = Figure("keys");
    BATON_TRY(keys);
    while (rounds_ == 0) {
      const Result<std::uint64_t> used = Figure("memory_bytes");
      BATON_TRY(used);
      if (*used >= limit_ / 5 * 4) break;
      for (int i = 0; i < 2000; ++i) {
        BATON_TRY(Write(Operation::Put(KeyAt("full/", (*keys)++), AnyValue(kValueBytes))));
      }
      BATON_TRY(Drain());
    }
    for (std::uint64_t i = 0; i < *keys; ++i) {
      BATON_TRY(Write(Operation::Put(KeyAt("full/", dice_.Next() % *keys), AnyValue(kValueBytes))));
    }
    return Drain();
  }

  // The tenth that stays goes two rounds later, so that there are always some among the holes.
  Status ChangeSize() {
    constexpr std::array<std::size_t, 6> kSizes = {100, 2000, 30, 600, 9000, 250};
    const std::size_t value_bytes = kSizes.at(rounds_ % kSizes.size());
    const std::string prefix = fmt::format("size{}/", rounds_ % 2);
    BATON_TRY(client_.Clear(KeyRange::Prefix(prefix)));
    const std::uint64_t keys = limit_ / 5 * 3 / 11 * 10 / BytesOfKey(value_bytes);
    for (std::uint64_t i = 0; i < keys; ++i) {
      BATON_TRY(Write(Operation::Put(KeyAt(prefix, i), AnyValue(value_bytes))));
    }
    BATON_TRY(Drain());
    for (std::uint64_t i = 0; i < keys; ++i) {
      if (i % 10 != 0) BATON_TRY(Write(Operation::Delete(KeyAt(prefix, i))));
    }
    return Drain();
  }

  Status UseIds() {
    std::deque<std::future<Status>> answers;
    for (int i = 0; i < 2000; ++i) {
      answers.push_back(
          Start({.operations = {Operation::Add("balance", 1)},
                 .idempotency_id = fmt::format("{:016x}{:016x}", dice_.Next(), dice_.Next())}));
    }
    const std::uint64_t refused_before = refused_ids_;
    for (std::future<Status>& answer : answers) {
      const Status status = answer.get();
      if (status.code() != Code::kTooManyIds) BATON_TRY(status);
      ++(status.ok() ? writes_ : refused_ids_);
    }
    if (refused_ids_ > 0 && refused_before == 0) {
      const Result<std::uint64_t> ids = Figure("idempotency_ids");
      BATON_TRY(ids);
      if (*ids < limit_ / 4 / 100) return Error(Code::kTooManyIds, "only {} ids fit", *ids);
    }
    BATON_TRY(Write(Operation::Put(KeyAt("data/", rounds_ % 1000), AnyValue(kValueBytes))));
    return Drain();
  }

  Result<std::uint64_t> Figure(std::string_view name) {
    const auto status = client_.admin().GetStatus();
    BATON_TRY(status);
    return status->Find(name).value_or(0);
  }

  std::string AnyValue(std::size_t bytes) {
    std::string value = std::to_string(dice_.Next());
    value.resize(bytes, 'v');
    return value;
  }

  std::future<Status> Start(OneShot request) {
    const auto answer = std::make_shared<std::promise<Status>>();
    client_.ApplyAsync(std::move(request), [answer](const Result<OneShotResult>& result) {
      answer->set_value(result.status());
    });
    return answer->get_future();
  }

  // Sends it with others, and gives the failure of any that went before.
  Status Write(Operation write) {
    ++writes_;
    batch_bytes_ += 40 + write.key.size() + write.value.size();
    batch_.operations.push_back(std::move(write));
    return batch_bytes_ < kBatchBytes ? Status() : Drain(kBatchesInFlight);
  }

  Status Drain(std::size_t left_in_flight = 0) {
    if (std::exchange(batch_bytes_, 0) > 0) in_flight_.push_back(Start(std::exchange(batch_, {})));
    for (; in_flight_.size() > left_in_flight; in_flight_.pop_front()) {
      BATON_TRY(in_flight_.front().get());
    }
    return {};
  }

  client::Client& client_;
  Dice dice_;
  const steady_clock::time_point end_;
  std::uint64_t limit_ = 0;
  std::uint64_t rounds_ = 0;
  std::uint64_t writes_ = 0;
  std::uint64_t refused_ids_ = 0;
  OneShot batch_;
  std::size_t batch_bytes_ = 0;
  std::deque<std::future<Status>> in_flight_;
};

}  // namespace

Result<std::string> Press(client::Client& client, Pressure pressure, std::uint64_t seed,
                          std::chrono::seconds duration) {
  return Presser(client, seed, duration).Run(pressure);
}

}  // namespace baton::stress
