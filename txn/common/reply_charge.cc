#include "txn/common/reply_charge.h"

#include "base/error.h"

namespace baton {
namespace {

std::uint64_t BytesOf(const std::vector<OperationResult>& results) {
  std::uint64_t bytes = 0;
  for (const OperationResult& one : results) {
    bytes += (one.value ? one.value->size() : 0) + BytesOf(one.results);
    for (const Item& item : one.items) bytes += sizeof(Item) + item.key.size() + item.value.size();
  }
  return bytes;
}

}  // namespace

void ReplyCharge::Release() {
  if (bytes_ == 0) return;
  memory_->awaiting_sync -= bytes_;
  if (memory_->of_all != nullptr) *memory_->of_all -= static_cast<std::int64_t>(bytes_);
  bytes_ = 0;
}

Status ReplyCharge::Take(const Result<OneShotResult>& answer) {
  Release();
  std::uint64_t bytes = 0;
  if (answer.ok()) {
    const std::optional<std::string>& stored = answer->commit.result;
    bytes = BytesOf(answer->results) + (stored ? stored->size() : 0);
  } else if (const std::optional<Entry>& current = answer.status().details().current) {
    bytes = current->value.size();
  }
  if (memory_ == nullptr || bytes < ReplyMemory::kSmallBytes) return {};
  refused_ = !memory_->HasRoom(bytes);
  if (refused_) {
    return Error(Code::kOverloaded, "this connection's unsent replies exceed the limit of {}",
                 FormatSize(memory_->bytes_max));
  }
  bytes_ = bytes;
  memory_->awaiting_sync += bytes;
  if (memory_->of_all != nullptr) *memory_->of_all += static_cast<std::int64_t>(bytes);
  return {};
}

}  // namespace baton
