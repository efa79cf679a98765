#pragma once

// What workloads run against: a server through the client library, or the engine in this process.
// Every call ends in a public function of the one or the other. Arguments passed by reference or as
// views must outlive the task.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/executor.h"
#include "base/task.h"
#include "baton/one_shot.h"
#include "baton/status.h"
#include "baton/types.h"
#include "bench/options.h"

namespace baton::bench {

using Found = Result<std::optional<Entry>>;

// One try of an interactive transaction.
//
// Threads: one request at a time, from the coroutine that was given it.
class Attempt {
 public:
  virtual ~Attempt() = default;

  virtual Task<Found> Get(std::string_view key, Locking locking) = 0;
  // In the order given, and in one trip.
  virtual Task<std::vector<Found>> GetAll(std::span<const std::string> keys, Locking locking) = 0;
  virtual Task<Result<Page>> ScanPage(const ScanOptions& options) = 0;
  // Neither takes a trip of its own, so a failure may show only at the commit.
  virtual Task<Status> Put(std::string_view key, std::string_view value) = 0;
  virtual Task<Status> Delete(std::string_view key) = 0;
};

// OK commits the try, and anything else rolls it back.
using Body = std::function<Task<Status>(Attempt&)>;

// How a transaction ended, after all its tries.
struct Outcome {
  Status status;
  int retries = 0;
  bool idle = false;  // It found nothing to do, and counts as neither a commit nor an error.
};

// A client's way to the store.
//
// Threads: on its executor if it has one, where its tasks also end. Otherwise any.
class Session {
 public:
  // Far above the library's default, so that starvation shows as a figure and not as an error.
  static constexpr int kRetriesMax = 10'000;

  explicit Session(Executor* executor) : executor_(executor) {}
  virtual ~Session() = default;

  // Each is a transaction of its own.
  virtual Task<Found> Get(std::string_view key) = 0;
  // For no more items than fit in a page.
  virtual Task<Result<std::vector<Item>>> Scan(ScanOptions options) = 0;
  virtual Task<Status> Put(std::string_view key, std::string_view value) = 0;
  virtual Task<Status> Add(std::string_view key, std::int64_t delta) = 0;
  virtual Task<Status> Apply(OneShot one_shot) = 0;

  // Runs `body` and commits. After a conflict or deadlock, tries again with the retry token.
  Task<Outcome> Run(const TransactionOptions& options, const Body& body) {
    return Run(options, body, kRetriesMax);
  }
  virtual Task<Outcome> Run(const TransactionOptions& options, const Body& body,
                            int retries_max) = 0;

  Executor* executor() const { return executor_; }

 private:
  Executor* executor_;
};

using Figures = std::map<std::string, std::uint64_t, std::less<>>;

// Threads:  the thread that opened it.
// Lifetime: outlives the coroutines that use its sessions.
class Store {
 public:
  // Called on one of the store's threads. It starts a coroutine, and must not block.
  using Starter = std::function<void(Session&)>;

  virtual ~Store() = default;

  // Gives successive clients the connections, or the engine's threads, in turn.
  virtual void StartClient(Starter start) = 0;
  // For all other work.
  virtual void StartAside(Starter start) = 0;

  virtual Result<Figures> ReadFigures() = 0;

  // What the sessions call, if the store is a server.
  virtual client::Client* library() { return nullptr; }
};

// Returns once every connection is open.
Result<std::unique_ptr<Store>> Connect(const Options& options);

// An engine that writes its log in `directory`. No commit waits for a sync.
Result<std::unique_ptr<Store>> Embed(const Options& options,
                                     const std::filesystem::path& directory);

}  // namespace baton::bench
