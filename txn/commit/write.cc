#include "txn/commit/write.h"

#include <algorithm>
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

// When the lifetime that a write asks for ends, or 0. Reads the clock only if it must.
UnixMillis ExpiryOf(const Operation& write, const Clock& clock) {
  return write.ttl.count() == 0 ? clock.ToSteady(write.expires_at)
                                : clock.SteadyTime() + write.ttl.count();
}

Metadata MetadataOf(const Operation& put, const Clock& clock) {
  return {.lease = put.lease,
          .delayed_until = put.delay.count() == 0 ? 0 : clock.SteadyTime() + put.delay.count()};
}

enum class CheckBounds : bool { kNo, kYes };

// What the key holds after each update in turn. A sum is spelled into `scratch`.
Result<std::optional<EntryView>> ApplyUpdates(std::string_view key,
                                              const std::optional<EntryView>& entry,
                                              std::span<const DeferredUpdate> updates,
                                              CheckBounds check, std::string& scratch) {
  std::optional<EntryView> result = entry;
  for (const auto& [adds, delta, min, max, expires_at] : updates) {
    if (!adds) {
      if (!result && check == CheckBounds::kYes) {
        return ConditionFailed(key, entry, "no longer exists");
      }
      if (result) {
        const Metadata unleased{.delayed_until = result->metadata.delayed_until};
        result = EntryView{result->value, 0, expires_at, unleased};
      }
      continue;
    }
    Result<std::int64_t> sum = CounterOf(key, result);
    BATON_TRY(sum);
    if (__builtin_add_overflow(*sum, delta, &*sum)) {
      return Error(Code::kOutOfRange, "adding {} to {} overflows a signed 64-bit number", delta,
                   QuoteBriefly(key));
    }
    if (check == CheckBounds::kYes && (*sum < min || *sum > max)) {
      const bool below = *sum < min;
      return ConditionFailed(
          key, entry,
          fmt::format("would become {}, {} {}", *sum,
                      below ? "below the min of" : "above the max of", below ? min : max));
    }
    scratch = std::to_string(*sum);
    const EntryView before = result.value_or(EntryView{{}, 0, expires_at});
    const Metadata kept{.lease = before.metadata.lease,
                        .delayed_until = before.metadata.delayed_until};
    result = EntryView{scratch, 0, before.expires_at, kept};
  }
  return result;
}

}  // namespace

std::unique_ptr<Version> ReplacementOf(const Operation& write, const Clock& clock,
                                       bool overwrites) {
  if (write.kind == Operation::Kind::kDelete) return Version::Make(std::nullopt);
  if (write.kind != Operation::Kind::kPut) return nullptr;
  return Version::Make(write.value, ExpiryOf(write, clock), MetadataOf(write, clock), overwrites);
}

DeferredUpdate UpdateOf(const Operation& write, const Clock& clock) {
  return {write.kind == Operation::Kind::kAdd, write.delta, write.bounds.min.value_or(INT64_MIN),
          write.bounds.max.value_or(INT64_MAX), ExpiryOf(write, clock)};
}

KeyWrite::KeyWrite(const Operation& operation, const Clock& clock, bool overwrites)
    : replacement_(ReplacementOf(operation, clock, overwrites)) {
  if (!replacement_) updates_.push_back(UpdateOf(operation, clock));
}

Result<std::unique_ptr<Version>> KeyWrite::Evaluate(std::string_view key,
                                                    const Version& current) && {
  if (updates_.empty()) return std::move(replacement_);
  std::string sum;
  const Result<std::optional<EntryView>> result =
      ApplyUpdates(key, BaseOf(&current), updates_, CheckBounds::kYes, sum);
  BATON_TRY(result);
  if (!*result) return Version::Make(std::nullopt);
  const EntryView& entry = **result;
  return Version::Make(entry.value, entry.expires_at, entry.metadata, current.present());
}

Status KeyWrite::Check(std::string_view key, const Version& current) const {
  std::string sum;
  return ApplyUpdates(key, BaseOf(&current), updates_, CheckBounds::kYes, sum).status();
}

Result<std::optional<EntryView>> KeyWrite::Preview(std::string_view key, const Version* stored,
                                                   std::string& scratch) const {
  const Net all = net();
  absl::InlinedVector<DeferredUpdate, 2> steps;
  for (const std::uint32_t i :
       {std::min(all.first_add, all.last_expire), std::max(all.first_add, all.last_expire)}) {
    if (i == Net::kNone) continue;
    // The sum may fit though the net does not. After three whole steps it cannot.
    __int128 rest = updates_[i].adds ? all.delta : 0;
    do {
      const auto part = static_cast<std::int64_t>(std::clamp<__int128>(rest, INT64_MIN, INT64_MAX));
      steps.emplace_back(updates_[i]).delta = part;
      rest -= part;
    } while (rest != 0 && steps.size() < 4);
  }
  return ApplyUpdates(key, BaseOf(stored), steps, CheckBounds::kNo, scratch);
}

void KeyWrite::PopUpdate() {
  updates_.pop_back();
  if (nets_ && nets_->size() > updates_.size()) nets_->pop_back();
}

KeyWrite::Net KeyWrite::net() const {
  if (updates_.empty()) return {};
  if (!nets_) nets_ = std::make_unique<std::vector<Net>>();
  Net net = nets_->empty() ? Net() : nets_->back();
  for (auto i = static_cast<std::uint32_t>(nets_->size()); i < updates_.size(); ++i) {
    if (updates_[i].adds) {
      net.first_add = std::min(net.first_add, i);
      net.delta += updates_[i].delta;
    } else {
      net.last_expire = i;
    }
    nets_->push_back(net);
  }
  return net;
}

std::unique_ptr<Version> PutKeeping(const Operation& put, const EntryView& entry,
                                    const Clock& clock) {
  Metadata metadata = MetadataOf(put, clock);
  if (put.keep_lifetime) metadata.lease = entry.metadata.lease;
  return Version::Make(put.keep_value ? entry.value : put.value,
                       put.keep_lifetime ? entry.expires_at : ExpiryOf(put, clock), metadata, true);
}

Status CheckCondition(const Operation& write, std::string_view key,
                      const std::optional<EntryView>& entry) {
  if (write.if_absent && entry) return ConditionFailed(key, entry, "already exists");
  if (!entry && (write.kind == Operation::Kind::kExpire || Keeps(write))) {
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

Result<std::int64_t> CounterOf(std::string_view key, const std::optional<EntryView>& entry) {
  if (!entry) return 0;
  Result<std::int64_t> counter = ParseInteger(entry->value);
  if (counter.ok()) return counter;
  return Error(Code::kNotANumber, "the value of {} is not a signed 64-bit decimal number",
               QuoteBriefly(key));
}

}  // namespace baton
