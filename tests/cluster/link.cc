#include "tests/cluster/link.h"

#include <chrono>
#include <future>
#include <random>
#include <thread>
#include <utility>

#include "base/error.h"
#include "tests/checker/worker.h"

namespace baton::stress {
namespace {

// Longer than any outage that a test makes.
constexpr std::chrono::minutes kSettleTimeout{3};

std::string RandomIdPrefix() {
  std::random_device device;
  return fmt::format("{:08x}{:08x}", device(), device());
}

// Repeats `ask` until its answer tells the outcome. Until then no other failure may be the result,
// since it would claim that nothing was written.
template <typename Ask>
auto Settle(Ask ask) -> decltype(ask()) {
  const auto deadline = std::chrono::steady_clock::now() + kSettleTimeout;
  while (true) {
    auto answer = ask();
    const Status& status = answer.status();
    if (status.ok() || status.code() == Code::kConditionFailed) return answer;
    const bool may_pass = history::IsOutage(status) || status.code() == Code::kOutcomeUnknown;
    if (!may_pass || std::chrono::steady_clock::now() > deadline) {
      return Error(Code::kOutcomeUnknown, "could not settle a commit: {}", status.ToString());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

}  // namespace

Link::Link(LinkOptions options, std::uint64_t seed, Doubts& doubts)
    : options_(std::move(options)),
      dice_(seed),
      doubts_(doubts),
      client_(std::make_unique<client::Client>(options_.client)),
      id_prefix_(RandomIdPrefix()) {}

std::string Link::NewId() { return fmt::format("{}.{}", id_prefix_, ++ids_); }

template <typename T, typename Send>
Result<T> Link::Await(Send send) {
  const auto promise = std::make_shared<std::promise<Result<T>>>();
  std::future<Result<T>> answer = promise->get_future();
  send([promise](Result<T> result) { promise->set_value(std::move(result)); });
  if (options_.hang_up_one_in != 0 && dice_.OneIn(options_.hang_up_one_in)) {
    client_ = std::make_unique<client::Client>(options_.client);
  }
  return answer.get();
}

Result<Commit> Link::Commit(client::Transaction transaction, const std::string& id) {
  // The id must be held before the commit leaves. Or both could be delayed in the network, and
  // take effect after we had found the id free.
  BATON_TRY(transaction.Start());
  Result<baton::Commit> commit = Await<baton::Commit>([&](client::Callback<baton::Commit> done) {
    client::Transaction(std::move(transaction)).CommitAsync(std::move(done));
  });
  if (commit.status().code() != Code::kOutcomeUnknown) return commit;

  commit = Settle([&] { return client_->Begin({.idempotency_id = id}).Start(); });
  BATON_TRY(commit);
  ++(commit->replayed ? doubts_.committed : doubts_.not_committed);
  if (commit->replayed) return commit;
  return Error(Code::kUnavailable, "the connection was lost, and the commit did not happen");
}

Result<OneShotResult> Link::Apply(OneShot request) {
  request.idempotency_id = NewId();
  Result<OneShotResult> answer = Await<OneShotResult>(
      [&](client::Callback<OneShotResult> done) { client_->ApplyAsync(request, std::move(done)); });
  if (answer.status().code() != Code::kOutcomeUnknown) return answer;

  answer = Settle([&] { return client_->Apply(request); });
  if (answer.ok()) ++(answer->commit.replayed ? doubts_.committed : doubts_.not_committed);
  return answer;
}

}  // namespace baton::stress
