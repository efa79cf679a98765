// The workload through the real client and the real server.

#include <gtest/gtest.h>

#include <optional>

#include "base/error.h"
#include "client/client.h"
#include "tests/history/workload.h"
#include "tests/support/seed.h"
#include "tests/system/server_process.h"

namespace baton::history {
namespace {

class ClientDriver final : public Driver {
 public:
  explicit ClientDriver(client::Client& client) : client_(client) {}

  // Unless there are locks to wait for, `begin` travels with the first request, as is usual.
  Status Begin(const TransactionOptions& options) override {
    transaction_ = client_.Begin(options);
    if (options.lock_keys.empty() && options.retry_token.empty()) return {};
    return transaction_->Start().status();
  }

  void End() override { transaction_.reset(); }

  Result<std::optional<Entry>> Get(const std::string& key, Locking locking) override {
    return transaction_ ? transaction_->Get(key, locking) : client_.Get(key);
  }

  Result<std::vector<Item>> Scan(const ScanOptions& options) override {
    return transaction_ ? transaction_->Scan(options) : client_.Scan(options);
  }

  Result<std::uint64_t> Count(const KeyRange& range) override {
    const Result<Tally> tally = transaction_ ? transaction_->Count(range) : client_.Count(range);
    BATON_TRY(tally);
    return tally->count;
  }

  Result<Tally> Clear(const KeyRange& range) override {
    return transaction_ ? transaction_->Clear(range) : client_.Clear(range);
  }

  Status Write(const Operation& write) override {
    if (write.if_absent) return transaction_->Write(write);
    if (write.kind == Operation::Kind::kPut) transaction_->Put(write.key, write.value);
    if (write.kind == Operation::Kind::kDelete) transaction_->Delete(write.key);
    if (write.kind == Operation::Kind::kAdd) transaction_->Add(write.key, write.delta);
    return {};
  }

  Status Savepoint(const std::string& name) override { return transaction_->Savepoint(name); }
  Status RollBackTo(const std::string& name) override { return transaction_->RollbackTo(name); }
  Result<baton::Commit> Commit() override { return transaction_->Commit(); }
  Result<OneShotResult> Apply(const OneShot& request) override { return client_.Apply(request); }

 private:
  client::Client& client_;
  std::optional<client::Transaction> transaction_;
};

TEST(ThroughTheServer, EveryPathIsSerializable) {
  const ServerProcess server({"--threads", "2"});
  client::Client client({.address = server.address(), .connections = 4});
  const Connect connect = [&client](const std::function<void(Driver&)>& work) {
    ClientDriver driver(client);
    work(driver);
  };
  ExpectSerializableOnThreads(connect, {}, TestRounds(4));
}

}  // namespace
}  // namespace baton::history
