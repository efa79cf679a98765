#include "server/session/transaction_reporter.h"

#include <algorithm>

#include "server/session/decoded_request.h"
#include "server/session/worker.h"

namespace baton::server {
namespace {

// No quota counts the copy, and the log shows far less.
constexpr std::size_t kNotedKeyBytesMax = kKiB;

}  // namespace

// A reader holds up nobody, and may be meant to last for hours.
bool TransactionReporter::IsSlow(Instant now) const {
  return now - began_ >= call_.worker.server_state().limits->slow_transaction &&
         !transaction_.options().read_only;
}

void TransactionReporter::BeforeRequest(const DecodedRequest& request) {
  if (!key_.empty() || !request.refusal.ok()) return;
  const auto* const begin = std::get_if<TransactionOptions>(&request.arguments);
  const auto* const get = std::get_if<wire::Get>(&request.arguments);
  std::string_view key;
  if (begin != nullptr && !begin->lock_keys.empty()) {
    key = *std::ranges::min_element(begin->lock_keys);  // They are locked in order.
  } else if (const auto* const writes = std::get_if<wire::Writes>(&request.arguments)) {
    if (wire::WritesReader first(*writes); first.Next()) {
      key_.assign(first.operation().key, 0, kNotedKeyBytesMax);
    }
    return;
  } else if (get == nullptr || get->locking != Locking::kNone) {
    key = request.key();
  }
  key_ = key.substr(0, kNotedKeyBytesMax);
}

void TransactionReporter::AfterRequest() {
  if (key_is_locked_) return;
  for (const Record* const record : transaction_.locker().held()) {
    if (record->space() != KeySpace::kUser) continue;
    key_ = record->key().substr(0, kNotedKeyBytesMax);
    key_is_locked_ = true;
    return;
  }
  const WriteSet::Entries& writes = transaction_.writes().entries();
  if (key_.empty() && !writes.empty()) key_.assign(writes.begin()->first, 0, kNotedKeyBytesMax);
}

void TransactionReporter::Report(Instant now) {
  const bool rolled_back = !committed_ && !transaction_.doomed();
  const Status outcome = committed_ ? Status() : transaction_.doom();
  call_.worker.stats().CountTransaction(rolled_back ? std::nullopt : std::optional(outcome.code()));
  if (!IsSlow(now)) return;
  call_.LogSlow({.kind = "transaction",
                 .took = now - began_,
                 .outcome = outcome,
                 .rolled_back = rolled_back,
                 .id = transaction_.locker().id(),
                 .key = key_},
                now);
}

}  // namespace baton::server
