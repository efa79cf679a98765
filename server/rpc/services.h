#pragma once

#include "base/task.h"
#include "baton/v1/admin.grpc.pb.h"
#include "baton/v1/baton.grpc.pb.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "grpc/reflection/v1/reflection.grpc.pb.h"
#include "grpc/reflection/v1alpha/reflection.grpc.pb.h"
#include "server/rpc/call.h"
#include "server/rpc/raw_service.h"
#include "server/session/worker.h"

namespace baton::server {

// The gRPC services that the server offers, and the workers that serve them.
//
// Lifetime: outlives the gRPC server that they are registered with.
struct Services {
  RawService<v1::Baton> baton;
  RawService<v1::Admin> admin;
  // Our own, because gRPC's brings polling threads that would take the sockets from the workers and
  // add a thread switch to every request.
  RawService<grpc::health::v1::Health> health;
  RawService<grpc::reflection::v1::ServerReflection> reflection;
  RawService<grpc::reflection::v1alpha::ServerReflection> reflection_alpha;
  Workers workers;
};

// Each makes `worker` await one call of each of its methods, and the next when that arrives, until
// the server shuts down. On the worker's thread.
void AcceptBidiStreamingCalls(Services& services, Worker& worker);
void AcceptUnaryCalls(Services& services, Worker& worker);
void AcceptServerStreamingCalls(Services& services, Worker& worker);
void AcceptHealthChecks(Services& services, Worker& worker);
void AcceptReflection(Services& services, Worker& worker);

// Makes the worker's health watches look again. Any thread.
Detached AnnounceHealth(Worker& worker);

}  // namespace baton::server
