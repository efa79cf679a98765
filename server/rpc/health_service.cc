// The standard health service.

#include <optional>
#include <string>

#include "server/rpc/call_lifecycle.h"
#include "server/session/scoped_count.h"

namespace baton::server {
namespace {

namespace health = grpc::health::v1;

health::HealthCheckResponse HealthOf(const std::string& service, const Worker& worker) {
  health::HealthCheckResponse response;
  if (!service.empty() && service != v1::Baton::service_full_name() &&
      service != v1::Admin::service_full_name()) {
    response.set_status(health::HealthCheckResponse::SERVICE_UNKNOWN);
  } else if (!worker.CheckOpen().ok() || worker.draining() ||
             worker.server_state().disk.stalled() ||
             (worker.cluster() != nullptr && !worker.cluster()->is_ready())) {
    response.set_status(health::HealthCheckResponse::NOT_SERVING);
  } else {
    response.set_status(health::HealthCheckResponse::SERVING);
  }
  return response;
}

Task<Reply> CheckHealth(Services& /*services*/, Call& call, RequestMessage& received) {
  BATON_CO_TRY(call.Admit(Call::Kind::kHealthCheck));
  health::HealthCheckRequest request;
  BATON_CO_TRY(received.Parse(request, kKiB));
  const health::HealthCheckResponse response = HealthOf(request.service(), call.worker);
  if (response.status() == health::HealthCheckResponse::SERVICE_UNKNOWN) {
    co_return grpc::Status(grpc::NOT_FOUND, "unknown service");
  }
  co_return response;
}

Task<Status> WatchHealth(Call& call, const RequestMessage& received, RawStream& raw_stream) {
  health::HealthCheckRequest request;
  Status status = call.Admit(Call::Kind::kHealthWatch);
  if (status.ok()) status = received.Parse(request, kKiB);
  const std::stop_callback on_open(call.worker.opened(), [&call] { call.changed().Notify(); });

  for (std::optional<int> told; status.ok();) {
    const health::HealthCheckResponse response = HealthOf(request.service(), call.worker);
    if (std::exchange(told, response.status()) != response.status()) {
      // Even if the call has been stopped, so that its client hears of a drain before the end.
      (void)co_await Write(call, raw_stream, response.SerializeAsString());
    } else if (status = call.why_stopped(); status.ok()) {
      co_await call.changed().Wait();
    }
  }
  co_return status;
}

}  // namespace

Detached AnnounceHealth(Worker& worker) {
  const ScopedCount under_way(worker.calls_awaited_or_served);
  co_await worker.Enter();
  for (CallContext& call : worker.admitted) call.changed().Notify();
}

void AcceptHealthChecks(Services& services, Worker& worker) {
  ServeUnary(services, services.health, worker, services.health.MethodIndex("Check"), CheckHealth);
  ServeStreaming(services.health, worker, services.health.MethodIndex("Watch"), WatchHealth);
}

}  // namespace baton::server
