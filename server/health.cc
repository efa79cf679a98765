// The standard health service.

#include <optional>
#include <string>

#include "server/serving.h"

namespace baton::server {
namespace {

namespace health = grpc::health::v1;

health::HealthCheckResponse HealthOf(const std::string& service, const Worker& worker) {
  health::HealthCheckResponse response;
  if (!service.empty() && service != v1::Baton::service_full_name() &&
      service != v1::Admin::service_full_name()) {
    response.set_status(health::HealthCheckResponse::SERVICE_UNKNOWN);
  } else if (!worker.CheckOpen().ok() || worker.draining().stop_requested()) {
    response.set_status(health::HealthCheckResponse::NOT_SERVING);
  } else {
    response.set_status(health::HealthCheckResponse::SERVING);
  }
  return response;
}

Task<Reply> CheckHealth(Services& /*services*/, Call& call, grpc::ByteBuffer& bytes) {
  health::HealthCheckRequest request;
  BATON_CO_TRY(Parse(bytes, request));
  const health::HealthCheckResponse response = HealthOf(request.service(), call.worker);
  if (response.status() == health::HealthCheckResponse::SERVICE_UNKNOWN) {
    co_return grpc::Status(grpc::NOT_FOUND, "unknown service");
  }
  co_return response;
}

Task<grpc::Status> WatchHealth(Call& call, grpc::ByteBuffer& bytes, Writer& writer) {
  health::HealthCheckRequest request;
  if (const Status parsed = Parse(bytes, request); !parsed.ok()) co_return Conclude(call, parsed);
  Signal changed(call.worker);
  const auto notify = [&changed] { changed.Notify(); };
  const std::stop_token draining = call.worker.draining();
  const std::stop_callback on_open(call.worker.opened(), notify);
  const std::stop_callback on_drain(draining, notify);
  const std::stop_callback on_cancel(call.cancelled.get_token(), notify);

  for (std::optional<int> told; !call.cancelled.stop_requested();) {
    const health::HealthCheckResponse response = HealthOf(request.service(), call.worker);
    if (std::exchange(told, response.status()) != response.status()) {
      co_await Write(writer, response);
    } else if (draining.stop_requested()) {
      break;
    } else {
      co_await changed.Wait();
    }
  }
  co_return Conclude(call, ShuttingDown());
}

}  // namespace

void AcceptHealthChecks(Services& services, Worker& worker) {
  ServeUnary(services, services.health, worker, services.health.MethodIndex("Check"), CheckHealth);
  ServeStreaming(services.health, worker, services.health.MethodIndex("Watch"), WatchHealth);
}

}  // namespace baton::server
