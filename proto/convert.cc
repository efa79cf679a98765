#include "proto/convert.h"

#include <utility>

#include "base/error.h"

namespace baton::wire {

static_assert(static_cast<int>(Code::kCorruption) == v1::ErrorCode_MAX);
static_assert(static_cast<int>(Isolation::kReadCommitted) == v1::Isolation_MAX);

v1::Error ToWire(const Status& failure) {
  v1::Error error;
  error.set_code(static_cast<v1::ErrorCode>(failure.code()));
  error.set_message(failure.message());
  for (const std::string& key : failure.keys()) error.add_keys(key);
  return error;
}

Status FromWire(const v1::Error& error) {
  // A code from a newer server promises nothing that we know of.
  const bool known = error.code() != v1::ERROR_CODE_UNSPECIFIED && ErrorCode_IsValid(error.code());
  return {known ? static_cast<Code>(error.code()) : Code::kOutcomeUnknown,
          error.message(),
          {error.keys().begin(), error.keys().end()}};
}

v1::Range ToWire(const KeyRange& range) {
  v1::Range message;
  message.set_start(range.start);
  message.set_end(range.end);
  return message;
}

KeyRange FromWire(const v1::Range& range) {
  KeyRange bounds{range.start(), range.end()};
  if (range.prefix().empty()) return bounds;
  return bounds.Intersect(KeyRange::Prefix(range.prefix()));
}

v1::ScanRequest ToWire(const ScanOptions& options) {
  v1::ScanRequest request;
  *request.mutable_range() = ToWire(options.range);
  request.set_limit(options.limit);
  request.set_reverse(options.reverse);
  request.set_keys_only(options.keys_only);
  return request;
}

ScanOptions FromWire(const v1::ScanRequest& request) {
  return {FromWire(request.range()), request.limit(), request.reverse(), request.keys_only()};
}

v1::ScanResponse ToWire(Page page) {
  v1::ScanResponse response;
  response.set_more(page.more);
  response.mutable_items()->Reserve(static_cast<int>(page.items.size()));
  for (Item& item : page.items) {
    v1::Item& message = *response.add_items();
    message.set_key(std::move(item.key));
    if (!item.value.empty()) message.set_value(std::move(item.value));
    message.set_version(item.version);
  }
  return response;
}

Page FromWire(v1::ScanResponse&& response) {
  Page page{.more = response.more()};
  page.items.reserve(response.items_size());
  for (v1::Item& item : *response.mutable_items()) {
    page.items.push_back(
        {std::move(*item.mutable_key()), std::move(*item.mutable_value()), item.version()});
  }
  return page;
}

v1::BeginRequest ToWire(const TransactionOptions& options) {
  v1::BeginRequest request;
  request.set_isolation(static_cast<v1::Isolation>(options.isolation));
  request.set_read_only(options.read_only);
  request.set_deferrable(options.deferrable);
  return request;
}

Result<TransactionOptions> FromWire(const v1::BeginRequest& request) {
  if (!Isolation_IsValid(request.isolation())) {
    return Error(Code::kInvalidArgument, "unknown isolation level {}",
                 static_cast<int>(request.isolation()));
  }
  return TransactionOptions{static_cast<Isolation>(request.isolation()), request.read_only(),
                            request.deferrable()};
}

}  // namespace baton::wire
