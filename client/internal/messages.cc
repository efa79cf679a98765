#include "client/internal/messages.h"

#include <utility>

#include "base/error.h"
#include "proto/convert.h"

namespace baton::client {
namespace {

template <typename Message>
void FillWrite(Operation&& write, std::string&& idempotency_id, Message& message) {
  wire::ToWire(std::move(write), message);
  if (!idempotency_id.empty()) message.set_idempotency_id(std::move(idempotency_id));
}

// For a Request or an Operation. The getters of the kinds that it is not give 0.
template <typename Message>
Status CheckTtl(const Message& message) {
  const std::uint64_t ttl =
      message.put().ttl_ms() | message.add().ttl_ms() | message.expire().ttl_ms();
  return CheckDuration("a lifetime", std::chrono::milliseconds(ttl));
}

// Reading a result of the wrong kind as an empty one would turn a fault into an absent key.
template <typename Done, typename Take>
void Answer(const Done& done, const v1::Response& response, bool expected_kind, Take take) {
  if (response.has_error()) return done(wire::FromWire(response.error()));
  if (!expected_kind) {
    return done(Status(Code::kOutcomeUnknown, "the server's answer does not fit the request"));
  }
  done(take());
}

struct Deliverer {
  void operator()(std::monostate /*nobody*/) const {}
  void operator()(const StatusCallback& done) const {
    Answer(done, response, true, [] { return Status(); });
  }
  void operator()(const Callback<std::optional<Entry>>& done) const {
    Answer(done, response, response.has_get(),
           [this] { return wire::FromWire(std::move(*response.mutable_get())); });
  }
  void operator()(const Callback<Commit>& done) const {
    Answer(done, response, response.has_write(), [&write = response.write()] {
      return Commit{write.version(), write.replayed()};
    });
  }
  void operator()(const Callback<Sum>& done) const {
    Answer(done, response, response.has_add(), [&add = response.add()] {
      return Sum{add.value(), {add.version(), add.replayed()}, wire::LifetimeOf(add)};
    });
  }
  void operator()(const Callback<Page>& done) const {
    Answer(done, response, response.has_scan(),
           [this] { return wire::FromWire(std::move(*response.mutable_scan())); });
  }
  void operator()(const Callback<Tally>& done) const {
    Answer(done, response, response.has_count(), [&count = response.count()] {
      return Tally{count.count(), count.version()};
    });
  }
  void operator()(const Callback<OneShotResult>& done) const {
    Answer(done, response, response.has_apply(),
           [this] { return wire::FromWire(std::move(*response.mutable_apply())); });
  }

  v1::Response& response;
};

}  // namespace

v1::Request GetRequest(std::string key, Locking locking) {
  v1::Request request;
  request.mutable_get()->set_key(std::move(key));
  request.mutable_get()->set_locking(static_cast<v1::Locking>(locking));
  return request;
}

v1::Request WriteRequest(Operation write, std::string idempotency_id) {
  BATON_CHECK(write.kind != Operation::Kind::kGet);
  v1::Request request;
  if (write.kind == Operation::Kind::kPut) {
    FillWrite(std::move(write), std::move(idempotency_id), *request.mutable_put());
  } else if (write.kind == Operation::Kind::kDelete) {
    FillWrite(std::move(write), std::move(idempotency_id), *request.mutable_delete_());
  } else if (write.kind == Operation::Kind::kExpire) {
    FillWrite(std::move(write), std::move(idempotency_id), *request.mutable_expire());
  } else {
    FillWrite(std::move(write), std::move(idempotency_id), *request.mutable_add());
  }
  return request;
}

// A lifetime that was computed and came to 0 is refused by the server, and not taken for never.
v1::Request ExpireRequest(std::string key, std::optional<std::chrono::milliseconds> ttl) {
  v1::Request request;
  request.mutable_expire()->set_key(std::move(key));
  request.mutable_expire()->set_never(!ttl);
  if (ttl && ttl->count() > 0) request.mutable_expire()->set_ttl_ms(ttl->count());
  return request;
}

v1::Request ScanRequest(const ScanOptions& options) {
  v1::Request request;
  *request.mutable_scan() = wire::ToWire(options);
  return request;
}

v1::Request CountRequest(const KeyRange& range) {
  v1::Request request;
  *request.mutable_count()->mutable_range() = wire::ToWire(range);
  return request;
}

v1::Request ClearRequest(const KeyRange& range) {
  v1::Request request;
  *request.mutable_clear()->mutable_range() = wire::ToWire(range);
  return request;
}

Status CheckDuration(std::string_view name, std::chrono::milliseconds duration) {
  if (duration.count() >= 0) return {};
  return Error(Code::kInvalidArgument, "{} of {}ms is negative", name, duration.count());
}

Status CheckDurations(const v1::Request& request) {
  using std::chrono::milliseconds;
  BATON_TRY(CheckDuration("a lock timeout", milliseconds(request.timeout_ms())));
  switch (request.operation_case()) {
    case v1::Request::kApply:
      for (const auto& one : request.apply().operations()) BATON_TRY(CheckTtl(one));
      for (const auto& one : request.apply().else_operations()) BATON_TRY(CheckTtl(one));
      return {};
    case v1::Request::kScan:
      return CheckDuration("a wait", milliseconds(request.scan().wait_ms()));
    case v1::Request::kBegin:
      BATON_TRY(CheckDuration("a lock timeout", milliseconds(request.begin().lock_timeout_ms())));
      return CheckDuration("an idle timeout", milliseconds(request.begin().idle_timeout_ms()));
    default:
      return CheckTtl(request);
  }
}

void Deliver(const Reply& reply, v1::Response& response) { std::visit(Deliverer{response}, reply); }

v1::Response FailureResponse(const Status& failure) {
  v1::Response response;
  *response.mutable_error() = wire::ToWire(failure);
  return response;
}

}  // namespace baton::client
