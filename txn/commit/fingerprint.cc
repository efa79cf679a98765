#include "txn/commit/fingerprint.h"

#include "base/checksum.h"

namespace baton {

Fingerprint& Fingerprint::Add(std::string_view bytes) {
  value_ = Checksum(bytes, value_);
  return *this;
}

Fingerprint& Fingerprint::Add(std::uint64_t number) {
  return Add(std::string_view(reinterpret_cast<const char*>(&number), sizeof number));
}

Fingerprint& Fingerprint::Add(const Bounds& bounds) {
  if (bounds.min) Add("min").Add(*bounds.min);
  if (bounds.max) Add("max").Add(*bounds.max);
  return *this;
}

// An option that is not set adds nothing, so new options leave old fingerprints as they are.
Fingerprint& Fingerprint::Add(const Operation& operation) {
  Add(static_cast<std::uint64_t>(operation.kind)).Add(operation.key).Add(operation.value);
  Add(operation.delta).Add(operation.bounds);
  if (operation.if_absent) Add("if absent");
  if (operation.if_version) Add("if version").Add(*operation.if_version);
  if (operation.suffix_from) Add("suffix").Add(*operation.suffix_from);
  if (operation.ttl.count() != 0) Add("ttl").Add(operation.ttl.count());
  if (operation.expires_at != 0) Add("expires at").Add(operation.expires_at);
  if (operation.lease != 0) Add("lease").Add(operation.lease);
  if (operation.delay.count() != 0) Add("delay").Add(operation.delay.count());
  if (operation.keep_value) Add("keep value");
  if (operation.keep_lifetime) Add("keep lifetime");
  if (operation.append_version) Add("append version");
  if (operation.has_range()) {
    Add(operation.range.start).Add(operation.range.end).Add(operation.limit);
    Add(operation.reverse ? "reverse" : "forward").Add(operation.keys_only ? "keys" : "values");
  }
  if (operation.kind == Operation::Kind::kNested) Add(*operation.nested).Add("end");
  return *this;
}

Fingerprint& Fingerprint::Add(const OneShot& request) {
  Add("if");
  for (const Condition& condition : request.conditions) {
    Add(static_cast<std::uint64_t>(condition.kind)).Add(condition.key).Add(condition.version);
    Add(condition.value).Add(condition.bounds);
    if (condition.comparison != Comparison::kEqual) {
      Add("comparison").Add(static_cast<std::uint64_t>(condition.comparison));
    }
    if (condition.range) Add("range").Add(condition.range->start).Add(condition.range->end);
  }
  Add("then");
  for (const Operation& operation : request.operations) Add(operation);
  Add("else");
  for (const Operation& operation : request.else_operations) Add(operation);
  return *this;
}

}  // namespace baton
