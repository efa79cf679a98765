#include "txn/commit/write.h"

#include <string>
#include <utility>

#include "base/error.h"
#include "base/quote.h"
#include "base/units.h"

namespace baton {
namespace {

Status ConditionFailed(std::string_view key, const std::optional<EntryView>& entry,
                       std::string_view cause) {
  return {Code::kConditionFailed,
          fmt::format("{} {}", QuoteBriefly(key), cause),
          {.keys = {std::string(key)}, .current = CopyOf(entry)}};
}

}  // namespace

Result<std::int64_t> CounterOf(std::string_view key, const std::optional<EntryView>& entry) {
  if (!entry) return 0;
  Result<std::int64_t> counter = ParseInteger(entry->value);
  if (counter.ok()) return counter;
  return Error(Code::kNotANumber, "the value of {} is not a signed 64-bit decimal number",
               QuoteBriefly(key));
}

Result<std::optional<EntryView>> Amend(std::string_view key, const std::optional<EntryView>& entry,
                                       std::span<const Amendment> amendments, CheckBounds check,
                                       std::string& scratch) {
  std::optional<EntryView> result = entry;
  for (const auto& [adds, delta, bounds, expires_at] : amendments) {
    if (!adds) {
      if (!result && check == CheckBounds::kYes) {
        return ConditionFailed(key, entry, "no longer exists");
      }
      if (result) result = EntryView{result->value, 0, expires_at};
      continue;
    }
    Result<std::int64_t> sum = CounterOf(key, result);
    BATON_TRY(sum);
    if (__builtin_add_overflow(*sum, delta, &*sum)) {
      return Error(Code::kOutOfRange, "adding {} to {} overflows a signed 64-bit number", delta,
                   QuoteBriefly(key));
    }
    if (check == CheckBounds::kYes && !bounds.Allow(*sum)) {
      const bool below = *sum < bounds.min.value_or(*sum);
      return ConditionFailed(key, entry,
                             fmt::format("would become {}, {} {}", *sum,
                                         below ? "below the min of" : "above the max of",
                                         below ? *bounds.min : *bounds.max));
    }
    scratch = std::to_string(*sum);
    result = EntryView{scratch, 0, result ? result->expires_at : expires_at};
  }
  return result;
}

Status CheckIf(const Operation& write, std::string_view key,
               const std::optional<EntryView>& entry) {
  if (write.if_absent && entry) return ConditionFailed(key, entry, "already exists");
  if (write.kind == Operation::Kind::kExpire && !entry) {
    return ConditionFailed(key, entry, "does not exist");
  }
  if (!write.if_version) return {};

  const Position wanted = *write.if_version;
  if (!entry) {
    if (wanted == 0) return {};
    return ConditionFailed(key, entry, fmt::format("is absent, not at version {}", wanted));
  }
  if (entry->version == 0) {
    return ConditionFailed(key, entry, "has no version yet: this transaction has written it");
  }
  if (entry->version == wanted) return {};
  return ConditionFailed(key, entry,
                         fmt::format("is at version {}, not {}", entry->version, wanted));
}

}  // namespace baton
