// The store behind the client library.

#include <utility>

#include "base/error.h"
#include "baton/client.h"
#include "bench/answer.h"
#include "bench/store.h"

namespace baton::bench {
namespace {

class NetworkAttempt final : public Attempt {
 public:
  explicit NetworkAttempt(client::Transaction& transaction) : transaction_(transaction) {}

  Task<Found> Get(std::string_view key, Locking locking) override {
    Answer<Found> answer;
    transaction_.GetAsync(std::string(key), answer.Setter(), locking);
    co_return co_await answer;
  }

  Task<std::vector<Found>> GetAll(std::span<const std::string> keys, Locking locking) override {
    std::vector<Answer<Found>> answers(keys.size());
    for (std::size_t i = 0; i < keys.size(); ++i) {
      transaction_.GetAsync(keys[i], answers[i].Setter(), locking);
    }
    std::vector<Found> all;
    all.reserve(keys.size());
    for (Answer<Found>& answer : answers) all.push_back(co_await answer);
    co_return all;
  }

  Task<Result<Page>> ScanPage(const ScanOptions& options) override {
    Answer<Result<Page>> answer;
    transaction_.ScanPageAsync(options, answer.Setter());
    co_return co_await answer;
  }

  Task<Status> Put(std::string_view key, std::string_view value) override {
    transaction_.Put(std::string(key), std::string(value));
    return Status();
  }

  Task<Status> Delete(std::string_view key) override {
    transaction_.Delete(std::string(key));
    return Status();
  }

 private:
  client::Transaction& transaction_;
};

class NetworkSession final : public Session {
 public:
  explicit NetworkSession(client::ClientOptions options)
      : Session(nullptr), client_(std::move(options)) {}

  client::Client& client() { return client_; }

  // A callback's first call stays on the connection that answered. A closed loop that starts in a
  // callback therefore keeps to one connection for good, and pings from outside take them in turn.
  // If the ping fails, so does the first request, which reports it.
  void Start(Store::Starter start) {
    client_.PingAsync(
        [this, start = std::move(start)](const Status& /*reached*/) { start(*this); });
  }

  Task<Found> Get(std::string_view key) override {
    Answer<Found> answer;
    client_.GetAsync(std::string(key), answer.Setter());
    co_return co_await answer;
  }

  Task<Result<std::vector<Item>>> Scan(ScanOptions options) override {
    Answer<Result<std::vector<Item>>> answer;
    client_.ScanAsync(std::move(options), answer.Setter());
    co_return co_await answer;
  }

  Task<Status> Put(std::string_view key, std::string_view value) override {
    Answer<Result<Commit>> answer;
    client_.PutAsync(std::string(key), std::string(value), answer.Setter());
    co_return StatusOf(co_await answer);
  }

  Task<Status> Add(std::string_view key, std::int64_t delta) override {
    Answer<Result<client::Sum>> answer;
    client_.AddAsync(std::string(key), delta, answer.Setter());
    co_return StatusOf(co_await answer);
  }

  Task<Status> Apply(OneShot one_shot) override {
    Answer<Result<OneShotResult>> answer;
    client_.ApplyAsync(std::move(one_shot), answer.Setter());
    co_return StatusOf(co_await answer);
  }

  Task<Outcome> Run(const TransactionOptions& options, const Body& body, int retries_max) override {
    Answer<client::RunResult> answer;
    client_.RunAsync(
        [&body](client::Transaction& transaction, client::StatusCallback finish) {
          Try(body, transaction, std::move(finish));
        },
        answer.Setter(), {.transaction = options, .retries_max = retries_max});
    const client::RunResult result = co_await answer;
    co_return Outcome{result.commit.status(), result.retries};
  }

 private:
  static Detached Try(const Body& body, client::Transaction& transaction,
                      client::StatusCallback finish) {
    NetworkAttempt attempt(transaction);
    finish(co_await body(attempt));
  }

  client::Client client_;
};

class NetworkStore final : public Store {
 public:
  explicit NetworkStore(const Options& options)
      : clients_({.address = options.address,
                  .connections = options.connections,
                  .threads = options.threads,
                  .label = "bench",
                  .unary = options.unary,
                  .security = options.security}) {}

  // One at a time, so that a thousand do not overflow the server's listen queue.
  Status OpenConnections(int count) {
    for (int i = 0; i < count; ++i) BATON_TRY(clients_.client().Ping());
    return {};
  }

  void StartClient(Starter start) override { clients_.Start(std::move(start)); }
  // A Client of its own would bring a second thread that takes turns at polling all the sockets,
  // and add a thread switch to every message.
  void StartAside(Starter start) override { clients_.Start(std::move(start)); }

  Result<Figures> ReadFigures() override {
    const Result<client::ServerStatus> status = clients_.client().admin().GetStatus();
    BATON_TRY(status);
    Figures figures;
    for (const auto& [name, value] : status->figures) figures.emplace(name, value);
    return figures;
  }

  client::Client* library() override { return &clients_.client(); }

 private:
  NetworkSession clients_;
};

}  // namespace

Result<std::unique_ptr<Store>> Connect(const Options& options) {
  auto store = std::make_unique<NetworkStore>(options);
  BATON_TRY(store->OpenConnections(options.connections));
  return store;
}

}  // namespace baton::bench
