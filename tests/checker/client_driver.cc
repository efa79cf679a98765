#include "tests/checker/client_driver.h"

#include "base/error.h"

namespace baton::history {

// Unless there are locks to wait for, `begin` travels with the first request, as is usual.
Status ClientDriver::Begin(const TransactionOptions& options) {
  transaction_ = client_().Begin(options);
  if (options.lock_keys.empty() && options.retry_token.empty()) return {};
  return transaction_->Start().status();
}

Result<std::optional<Entry>> ClientDriver::Get(const std::string& key, Locking locking) {
  return transaction_ ? transaction_->Get(key, locking) : client_().Get(key);
}

Result<std::vector<Item>> ClientDriver::Scan(const ScanOptions& options) {
  return transaction_ ? transaction_->Scan(options) : client_().Scan(options);
}

Result<std::uint64_t> ClientDriver::Count(const KeyRange& range) {
  const Result<Tally> tally = transaction_ ? transaction_->Count(range) : client_().Count(range);
  BATON_TRY(tally);
  return tally->count;
}

Result<Tally> ClientDriver::Clear(const KeyRange& range) {
  return transaction_ ? transaction_->Clear(range) : client_().Clear(range);
}

Status ClientDriver::Write(const Operation& write) {
  if (write.if_absent) return transaction_->Write(write);
  if (write.kind == Operation::Kind::kPut) transaction_->Put(write.key, write.value);
  if (write.kind == Operation::Kind::kDelete) transaction_->Delete(write.key);
  if (write.kind == Operation::Kind::kAdd) transaction_->Add(write.key, write.delta);
  return {};
}

}  // namespace baton::history
