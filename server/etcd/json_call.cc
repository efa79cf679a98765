#include "server/etcd/json_call.h"

#include "server/rpc/forwarder.h"

namespace baton::server::etcd {

void JsonCall::AddHeader(const std::string& name, std::string_view value) {
  if (!value.empty()) context_.AddMetadata(name, Printable(value));
}

Task<> JsonCall::Start(const std::shared_ptr<grpc::Channel>& channel,
                       const MethodDescriptor& method, const grpc::ByteBuffer& request) {
  co_await worker_.Enter();
  stream_ = grpc::GenericStub(channel).PrepareCall(
      &context_, "/" + method.service()->full_name() + "/" + method.name(), worker_.queue());
  stream_->StartCall(step_.tag());
  co_await step_.Wait();
  stream_->WriteLast(request, {}, step_.tag());
  co_await step_.Wait();
  co_await executor_.Enter();
}

Task<bool> JsonCall::Next(grpc::ByteBuffer& response) {
  co_await worker_.Enter();
  stream_->Read(&response, step_.tag());
  const bool has_more = co_await step_.Wait();
  co_await executor_.Enter();
  co_return has_more;
}

Task<grpc::Status> JsonCall::Finish() {
  grpc::Status status;
  co_await worker_.Enter();
  stream_->Finish(&status, step_.tag());
  co_await step_.Wait();
  co_await executor_.Enter();
  co_return status;
}

}  // namespace baton::server::etcd
