#pragma once

// Includes gRPC.

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <memory>
#include <string>
#include <string_view>

#include "base/task.h"
#include "server/etcd/json.h"
#include "server/rpc/completion.h"
#include "server/session/worker.h"

namespace baton::server::etcd {

// A request of the JSON gateway, made into a gRPC call of this same server. So it is admitted,
// limited and counted like any other.
//
// Threads:  `executor`'s, where every task ends. gRPC's events arrive on the worker meanwhile.
// Lifetime: once it has been started, Finish has ended before it is destroyed.
class JsonCall {
 public:
  JsonCall(Worker& worker, Executor& executor) : worker_(worker), executor_(executor) {}

  // Before Start. An empty value adds nothing.
  void AddHeader(const std::string& name, std::string_view value);
  Task<> Start(const std::shared_ptr<grpc::Channel>& channel, const MethodDescriptor& method,
               const grpc::ByteBuffer& request);
  // Gives false once there are no more responses. Then Finish tells why.
  Task<bool> Next(grpc::ByteBuffer& response);
  Task<grpc::Status> Finish();
  void Cancel() { context_.TryCancel(); }

 private:
  Worker& worker_;
  Executor& executor_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  Completion step_;
};

}  // namespace baton::server::etcd
