#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "baton/client.h"
#include "tests/cluster/activity.h"

namespace baton::stress {

// Commits whose answer was lost, by what turned out to have happened.
struct Doubts {
  std::atomic<std::int64_t> committed = 0;
  std::atomic<std::int64_t> not_committed = 0;
};

struct LinkOptions {
  client::ClientOptions client;
  int hang_up_one_in = 0;  // Drop the connection right after sending one such commit. 0 for never.
};

// A client whose commits have a known outcome, as a history needs. Where an answer is lost, it
// asks by idempotency id until the server tells. OUTCOME_UNKNOWN means that it gave up.
//
// Threads: one at a time.
class Link {
 public:
  Link(LinkOptions options, std::uint64_t seed, Doubts& doubts);

  // Commit and Apply may replace it, so nothing made from it may be open during those.
  client::Client& client() { return *client_; }

  std::string NewId();

  // `transaction` began with the idempotency id `id`.
  Result<baton::Commit> Commit(client::Transaction transaction, const std::string& id);
  Result<OneShotResult> Apply(OneShot request);

 private:
  // Calls `send` with a callback, perhaps hangs up, and waits for what the callback gets.
  template <typename T, typename Send>
  Result<T> Await(Send send);

  const LinkOptions options_;
  Dice dice_;
  Doubts& doubts_;
  std::unique_ptr<client::Client> client_;
  const std::string id_prefix_;  // Not from the seed: the server remembers the ids of earlier runs.
  std::uint64_t ids_ = 0;
};

}  // namespace baton::stress
