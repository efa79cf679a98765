#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "baton/client.h"
#include "tests/support/assertions.h"
#include "tests/system/server_process.h"

namespace baton {

using Strings = std::vector<std::string>;

// Longer than any test, for a wait that something other than time must end.
inline constexpr std::chrono::hours kForever{1};

// Catches the Status or Result of an asynchronous call.
template <typename Outcome>
class Later {
 public:
  std::function<void(Outcome)> callback() {
    return [promise = promise_](Outcome outcome) { promise->set_value(std::move(outcome)); };
  }
  bool ready() const {
    return future_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  const Outcome& Get() const { return future_.get(); }

 private:
  std::shared_ptr<std::promise<Outcome>> promise_ = std::make_shared<std::promise<Outcome>>();
  std::shared_future<Outcome> future_ = promise_->get_future();
};

using LaterRead = Later<Result<std::optional<Entry>>>;
using LaterCommit = Later<Result<Commit>>;

// A server of the test's own, and a client of it.
class SystemTest : public testing::Test {
 protected:
  explicit SystemTest(Strings flags = {});

  // Starts the stopped server, and waits until the client has found it again.
  void StartServer();

  void Given(const std::vector<std::pair<std::string, std::string>>& entries);
  std::string ValueOf(const std::string& key);  // Or kAbsent.
  std::uint64_t Figure(const std::string& name);
  void AwaitLockWaiters(std::uint64_t count);

  // An open transaction that holds the lock on `key`.
  client::Transaction Holding(const std::string& key);

  ServerProcess server_;
  client::Client client_;
};

inline constexpr const char* kAbsent = "(absent)";

// The value read, kAbsent, or the failure as text.
std::string Shown(const Result<std::optional<Entry>>& read);
Strings KeysOf(const Result<std::vector<Item>>& items);

// `prefix` and a number, in an order that is the same for both.
std::string Numbered(std::string_view prefix, std::uint64_t number);

// Runs `work(0)` to `work(threads - 1)` at once, and waits for them.
void InParallel(int threads, const std::function<void(int)>& work);

}  // namespace baton
