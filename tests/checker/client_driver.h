#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "baton/client.h"
#include "tests/checker/driver.h"

namespace baton::history {

// Through the real client, to a server.
class ClientDriver : public Driver {
 public:
  // `client` may give another one whenever no transaction is open.
  explicit ClientDriver(std::function<client::Client&()> client) : client_(std::move(client)) {}

  Status Begin(const TransactionOptions& options) override;
  void End() override { transaction_.reset(); }

  Result<std::optional<Entry>> Get(const std::string& key, Locking locking) override;
  Result<std::vector<Item>> Scan(const ScanOptions& options) override;
  Result<std::uint64_t> Count(const KeyRange& range) override;
  Result<Tally> Clear(const KeyRange& range) override;

  Status Write(const Operation& write) override;
  Status Savepoint(const std::string& name) override { return transaction_->Savepoint(name); }
  Status RollBackTo(const std::string& name) override { return transaction_->RollbackTo(name); }
  Result<baton::Commit> Commit() override { return transaction_->Commit(); }

  Result<OneShotResult> Apply(const OneShot& request) override { return client_().Apply(request); }

 protected:
  std::optional<client::Transaction> transaction_;

 private:
  const std::function<client::Client&()> client_;
};

}  // namespace baton::history
