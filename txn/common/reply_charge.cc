#include "txn/common/reply_charge.h"

#include "base/error.h"

namespace baton {

ReplyCharge::~ReplyCharge() {
  if (bytes_ == 0) return;
  memory_->awaiting_sync -= bytes_;
  if (memory_->of_all != nullptr) *memory_->of_all -= static_cast<std::int64_t>(bytes_);
}

Status ReplyCharge::Take(const Result<OneShotResult>& answer) {
  std::uint64_t bytes = 0;
  if (answer.ok()) {
    for (const OperationResult& one : answer->results) bytes += one.value ? one.value->size() : 0;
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
