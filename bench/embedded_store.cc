// The store that is the engine in this process. It makes the calls that the server's handlers make.

#include <algorithm>
#include <deque>
#include <future>
#include <thread>
#include <utility>

#include "base/error.h"
#include "base/run_loop.h"
#include "bench/store.h"
#include "txn/autocommit.h"
#include "txn/database.h"
#include "txn/transaction.h"

namespace baton::bench {
namespace {

class EmbeddedAttempt final : public Attempt {
 public:
  EmbeddedAttempt(Transaction& transaction, Operation& put)
      : transaction_(transaction), put_(put) {}

  Task<Found> Get(std::string_view key, Locking locking) override {
    return transaction_.Get(key, locking);
  }

  Task<std::vector<Found>> GetAll(std::span<const std::string> keys, Locking locking) override {
    std::vector<Found> all;
    all.reserve(keys.size());
    for (const std::string& key : keys) all.push_back(co_await transaction_.Get(key, locking));
    co_return all;
  }

  Task<Result<Page>> ScanPage(const ScanOptions& options) override {
    return transaction_.Scan(options);
  }

  Task<Status> Put(std::string_view key, std::string_view value) override {
    put_.key = key;
    put_.value = value;
    return transaction_.Write(put_);
  }

  Task<Status> Delete(std::string_view key) override {
    return transaction_.Write(Operation::Delete(std::string(key)));
  }

 private:
  Transaction& transaction_;
  Operation& put_;
};

class EmbeddedSession final : public Session {
 public:
  EmbeddedSession(Database& database, Executor& executor)
      : Session(&executor), database_(database) {}

  Task<Found> Get(std::string_view key) override {
    return database_.one_shots().Get(key, {executor()});
  }

  Task<Result<std::vector<Item>>> Scan(ScanOptions options) override {
    Result<Page> page = co_await ScanOnce(database_, std::move(options), *executor());
    BATON_CO_TRY(page);
    co_return std::move(page->items);
  }

  Task<Status> Put(std::string_view key, std::string_view value) override {
    return WriteAlone(Operation::Put(std::string(key), std::string(value)));
  }

  Task<Status> Add(std::string_view key, std::int64_t delta) override {
    return WriteAlone(Operation::Add(std::string(key), delta));
  }

  Task<Status> Apply(OneShot one_shot) override {
    const Caller caller{executor()};
    co_return StatusOf(co_await database_.one_shots().Apply(std::move(one_shot), caller));
  }

  Task<Outcome> Run(const TransactionOptions& options, const Body& body, int retries_max) override {
    std::string retry_token;
    for (int retries = 0;; ++retries) {
      Transaction transaction(database_, *executor());
      EmbeddedAttempt attempt(transaction, put_);
      TransactionOptions next = options;
      if (retries != 0) next.retry_token = retry_token;
      Status status = StatusOf(co_await transaction.Begin(std::move(next)));
      if (status.ok()) status = co_await body(attempt);
      if (status.ok()) status = StatusOf(co_await transaction.Commit());
      if (!IsRetryable(status.code()) || retries == retries_max) co_return Outcome{status, retries};
      if (!status.details().retry_token.empty()) retry_token = status.details().retry_token;
    }
  }

 private:
  Task<Status> WriteAlone(Operation write) {
    OneShot one_shot;
    one_shot.operations.push_back(std::move(write));
    return Apply(std::move(one_shot));
  }

  Database& database_;
  Operation put_ = Operation::Put("", "");  // Used again for each, as in the server.
};

// A thread with a run loop, and the session that its clients share.
class EngineThread {
 public:
  explicit EngineThread(Database& database) {
    std::promise<Session*> started;
    std::future<Session*> session = started.get_future();
    thread_ = std::jthread([this, &database, started = std::move(started)]() mutable {
      RunLoop loop;
      EmbeddedSession own(database, loop);
      started.set_value(&own);
      while (!stopping_) {
        const wal::Log::FlushBatchScope flush_batch = database.BatchFlushes();
        loop.RunOnce();
      }
    });
    session_ = session.get();
  }

  ~EngineThread() {
    Start([this](Session& /*session*/) { stopping_ = true; });
  }

  Detached Start(Store::Starter start) {
    co_await session_->executor()->Enter();
    start(*session_);
  }

 private:
  Session* session_ = nullptr;
  bool stopping_ = false;  // Its own thread only.
  std::jthread thread_;
};

class EmbeddedStore final : public Store {
 public:
  Status Open(const Path& directory, int threads) {
    Result<std::unique_ptr<Database>> opened =
        Database::Open({.directory = directory, .log = {.durability = wal::Durability::kAsync}});
    BATON_TRY(opened);
    database_ = *std::move(opened);
    for (int i = 0; i < threads; ++i) threads_.emplace_back(*database_);
    return {};
  }

  void StartClient(Starter start) override {
    threads_[turn_++ % threads_.size()].Start(std::move(start));
  }
  void StartAside(Starter start) override { threads_.front().Start(std::move(start)); }

  Result<Figures> ReadFigures() override {
    Figures figures;
    for (const Figure& figure : database_->Figures()) figures.emplace(figure.name, figure.value);
    return figures;
  }

 private:
  std::unique_ptr<Database> database_;
  std::deque<EngineThread> threads_;
  std::size_t turn_ = 0;
};

}  // namespace

Result<std::unique_ptr<Store>> Embed(const Options& options, const Path& directory) {
  auto store = std::make_unique<EmbeddedStore>();
  BATON_TRY(store->Open(directory, std::max(options.threads, 1)));
  return store;
}

}  // namespace baton::bench
