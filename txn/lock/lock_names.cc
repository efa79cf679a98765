#include "txn/lock/lock_names.h"

#include <fmt/format.h>

#include "base/quote.h"
#include "txn/commit/idempotency_record.h"
#include "txn/commit/lease_table.h"

namespace baton {

std::string NameOf(const Locker& locker) {
  return locker.id() == kOneShotId ? "a one-shot" : fmt::format("transaction {}", locker.id());
}

std::string NameOf(const Record& record) {
  switch (record.space()) {
    case KeySpace::kUser:
      return QuoteBriefly(record.key());
    case KeySpace::kIdempotency:
      return "idempotency id " + QuoteBriefly(IdOfIdempotencyKey(record.key()));
    case KeySpace::kLeases:
      return fmt::format("lease {}", LeaseTable::IdOf(record.key()));
    case KeySpace::kRanges:
      break;
  }
  return std::string(record.key());
}

}  // namespace baton
