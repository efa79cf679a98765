#pragma once

// Includes gRPC.

#include <google/protobuf/descriptor.h>
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/task.h"
#include "server/rpc/completion.h"
#include "server/session/worker.h"

namespace baton::server::etcd {

// A request of the JSON gateway, made into a gRPC call of this same server. So it is admitted,
// limited and counted like any other.
//
// Threads:  `home`'s, where every task ends. gRPC's events arrive on the worker meanwhile.
// Lifetime: once it has been started, Finish has ended before it is destroyed.
class JsonCall {
 public:
  // Null unless `path` is that of a method which is served.
  static const google::protobuf::MethodDescriptor* Find(std::string_view path);

  // The HTTP status that stands for a failure, and its body alone or within a stream.
  static unsigned HttpStatusOf(grpc::StatusCode code);
  static std::string Describe(const grpc::Status& failure);
  static std::string DescribeInStream(const grpc::Status& failure);

  JsonCall(const google::protobuf::MethodDescriptor& method, Worker& worker, Executor& home)
      : method_(method), worker_(worker), home_(home) {}

  bool is_stream() const { return method_.server_streaming(); }

  // Before Start. An empty value adds nothing.
  void AddHeader(const std::string& name, std::string_view value);
  // Fails, and starts nothing, unless `json` is a request of the method's.
  Task<grpc::Status> Start(const std::shared_ptr<grpc::Channel>& channel, std::string json);
  // The next response, or nothing once there are no more. Then Finish tells why.
  Task<std::optional<std::string>> Next();
  Task<grpc::Status> Finish();
  void Cancel() { context_.TryCancel(); }

 private:
  const google::protobuf::MethodDescriptor& method_;
  Worker& worker_;
  Executor& home_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  Completion step_;
};

}  // namespace baton::server::etcd
