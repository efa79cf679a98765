#pragma once

#include <google/protobuf/text_format.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <gtest/gtest.h>

#include <list>
#include <memory>
#include <string>

#include "baton/v1/baton.grpc.pb.h"
#include "proto/grpc_status.h"

namespace baton {

// Generated stubs on a connection of their own, for what our library would never do.
class StockClient {
 public:
  using Stream = grpc::ClientReaderWriter<v1::RequestBatch, v1::ResponseBatch>;

  explicit StockClient(const std::string& address, std::string token = "")
      : token_(std::move(token)) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);  // So what it does not read stays in the server.
    stub_ = v1::Baton::NewStub(
        grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
  }

  v1::Baton::Stub* operator->() const { return stub_.get(); }

  grpc::ClientContext* NewContext() {
    grpc::ClientContext& context = contexts_.emplace_back();
    if (!token_.empty()) context.AddMetadata("authorization", "Bearer " + token_);
    return &context;
  }

  void CancelAll() {
    for (grpc::ClientContext& context : contexts_) context.TryCancel();
  }

  template <typename Message>
  static Message Text(const std::string& text) {
    Message message;
    EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message));
    return message;
  }

  static Status Outcome(const grpc::Status& status) {
    return wire::FromGrpc(status).value_or(Status(Code::kOutcomeUnknown, status.error_message()));
  }

  static v1::Response Ask(Stream& stream, const std::string& request) {
    stream.Write(Text<v1::RequestBatch>("requests {" + request + "}"));
    v1::ResponseBatch responses;
    return stream.Read(&responses) ? responses.responses(0) : v1::Response();
  }

 private:
  std::string token_;
  std::unique_ptr<v1::Baton::Stub> stub_;
  std::list<grpc::ClientContext> contexts_;
};

}  // namespace baton
